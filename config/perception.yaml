# All parameters of the node, with their default values. See docs/node.md for details.
# Parameters marked "dynamic" can also be changed with `ros2 param set`.
/**:
  ros__parameters:
    # Topics of type Image, CompressedImage or CompressedVideo. All cameras share one model.
    cameras: [/camera/image_raw]

    # A name from `dyolo models`, or the path of an ONNX file.
    model: default
    # The model's class names in output order, if its metadata has none.
    class_names: [""]
    # The network's input size as WIDTHxHEIGHT, in multiples of 32. "" selects it by each camera's aspect ratio.
    input_size: ""
    # auto, tensorrt or openvino. auto is TensorRT with an NVIDIA GPU, and OpenVINO without.
    # openvino-float is OpenVINO without the model's INT8 graph, and tensorrt-int8 is TensorRT in INT8.
    backend: auto
    # If false, a lifecycle manager must configure and activate the node.
    autostart: true

    # The minimum score of a published detection (dynamic). The default is the model's threshold.
    # min_score: 0.25
    # Thresholds that replace min_score for some classes, as in [person=0.4, bus=0.2] (dynamic).
    class_min_scores: [""]
    # Publish only these classes (dynamic). [""] means all.
    classes: [""]
    # auto, always or never (dynamic). auto dehazes when that improves the model's accuracy.
    dehaze: auto
    # Assign track IDs and publish tracks (dynamic).
    tracking: true

    # The parameters from here to camera_rectified have one entry per camera.
    # "" means the image topic's namespace.
    output_prefixes: [""]
    camera_info_topics: [""]
    # The height above the road in metres, and the pitch below the horizon in radians.
    # A height of 0 reads both from TF.
    camera_heights: [0.0]
    camera_pitches: [0.0]
    # The degrees clockwise that make the image upright: 0, 90, 180 or 270. -1 reads the rotation from TF.
    camera_rotations: [-1]
    # An image file whose black pixels are ignored, such as the bonnet. "" means no mask.
    camera_masks: [""]
    # rectified, raw or auto. "" is auto, which guesses from the topic's name and widens the covariances.
    camera_rectified: [""]
    # The distance in metres on each side of a camera's axis that counts for the time to collision.
    corridor_half_width: 1.0
    # A frame in /tf_static on the road surface, with z up.
    ground_frame: base_footprint
    # The TF frame of detections_3d and tracked_objects. "" means each image's frame.
    target_frame: ""
    # The vehicle's nav_msgs/Odometry, which Autoware's tracked_objects needs. "" means none.
    odometry_topic: ""

    # The time in seconds without a frame after which a camera's status is ERROR (dynamic).
    camera_timeout: 1.5
    # The maximum rate of debug images and markers per camera, in Hz (dynamic).
    debug_rate: 10.0
    # The maximum length of a debug image's longer side, in pixels (dynamic).
    debug_size: 640
