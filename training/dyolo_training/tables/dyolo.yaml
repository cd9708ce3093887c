# The results of "D-YOLO a robust framework for object detection in adverse weather conditions".
# Other authors' methods are left out.
dyolo-3:
  title: D-YOLO, Table III. RTTS
  columns: &by_class [person, bicycle, car, motorbike, bus, mAP]
  rows:
    - {label: YOLOv8, detector: &v8 [paper/yolov8n, yolov8n], paper: [0.623, 0.387, 0.465, 0.273, 0.161, 0.381]}
    - {label: YOLOv8-C, detector: [paper/yolov8n-clear], paper: [0.619, 0.364, 0.157, 0.241, 0.155, 0.367]}
    - label: AOD-YOLOv8
      dehazer: &aod [paper/aod-net, aod-net-plain]
      detector: *v8
      paper: [0.598, 0.358, 0.407, 0.233, 0.13, 0.345]
    - {label: DCP-YOLOv8, dehazer: [dark-channel], detector: *v8, paper: [0.621, 0.393, 0.417, 0.237, 0.139, 0.361]}
    - {label: D-YOLO, detector: &dyolo [paper/dyolo, dyolo], paper: [0.658, 0.402, 0.538, 0.308, 0.242, 0.430]}
dyolo-4:
  title: D-YOLO, Table IV. Foggy Driving
  columns: *by_class
  rows:
    - {label: YOLOv8, detector: *v8, paper: [0.252, 0.208, 0.536, 0.0498, 0.399, 0.289]}
    - {label: YOLOv8-C, detector: [paper/yolov8n-clear], paper: [0.249, 0.195, 0.517, 0.0457, 0.387, 0.279]}
    - {label: AOD-YOLOv8, dehazer: *aod, detector: *v8, paper: [0.200, 0.160, 0.500, 0.146, 0.345, 0.27]}
    - {label: DCP-YOLOv8, dehazer: [dark-channel], detector: *v8, paper: [0.241, 0.186, 0.473, 0.083, 0.349, 0.266]}
    - {label: D-YOLO, detector: *dyolo, paper: [0.307, 0.227, 0.576, 0.151, 0.412, 0.335]}
dyolo-5:
  title: D-YOLO, Table V. Foggy Cityscapes
  columns: *by_class
  rows:
    - {label: YOLOv8, detector: *v8, paper: [0.257, 0.159, 0.366, 0.042, 0.172, 0.199]}
    - {label: YOLOv8-C, detector: [paper/yolov8n-clear], paper: [0.261, 0.153, 0.359, 0.037, 0.158, 0.194]}
    - {label: AOD-YOLOv8, dehazer: *aod, detector: *v8, paper: [0.236, 0.144, 0.332, 0.031, 0.129, 0.174]}
    - {label: DCP-YOLOv8, dehazer: [dark-channel], detector: *v8, paper: [0.243, 0.141, 0.339, 0.032, 0.161, 0.183]}
    - {label: D-YOLO, detector: *dyolo, paper: [0.311, 0.204, 0.420, 0.075, 0.215, 0.245]}
dyolo-6:
  title: D-YOLO, Table VI. Speed at 448x640 on RTTS, the paper's on an RTX 3090
  columns: [FPS, mAP]
  rows:
    - {label: YOLOv8, detector: *v8, paper: [40.0, 0.381]}
    - {label: AOD-YOLOv8, dehazer: *aod, detector: *v8, paper: [7.4, 0.345]}
    - {label: D-YOLO, detector: *dyolo, paper: [30.3, 0.430]}
dyolo-7:
  title: D-YOLO, Table VII. Rainy Cityscapes
  columns: *by_class
  rows:
    - {label: YOLOv8, detector: [paper/rain-yolov8n], paper: [0.274, 0.132, 0.313, 0.049, 0.344, 0.222]}
    - {label: YOLOv8-C, detector: [paper/rain-yolov8n-clear], paper: [0.250, 0.132, 0.293, 0.012, 0.244, 0.186]}
    - {label: D-YOLO, detector: [paper/rain-dyolo], paper: [0.307, 0.201, 0.404, 0.097, 0.428, 0.287]}
dyolo-8:
  title: D-YOLO, Table VIII. Modules, on RTTS
  columns: [mAP]
  rows:
    - {label: "V0: YOLOv8n", detector: [paper/yolov8n], paper: [0.381]}
    - {label: "V1: teacher", detector: [paper/dyolo-v1], paper: [0.391]}
    - {label: "V2: adapter", detector: [paper/dyolo-v2], paper: [0.383]}
    - {label: "V3: teacher and adapter", detector: [paper/dyolo-v3], paper: [0.389]}
    - {label: "V4: two branches", detector: [paper/dyolo-v4], paper: [0.417]}
    - {label: "V5: attention fusion", detector: [paper/dyolo], paper: [0.430]}
    - {label: "V6: no ODConv", detector: [paper/dyolo-v6], paper: [0.425]}
dyolo-9:
  title: D-YOLO, Table IX. Feature losses, on RTTS
  columns: [mAP]
  rows:
    - {label: Mimic-L1, detector: [paper/dyolo-mimic-l1], paper: [0.347]}
    - {label: MGD, detector: [paper/dyolo-mgd], paper: [0.372]}
    - {label: Mimic-L2, detector: [paper/dyolo-mimic-l2], paper: [0.347]}
    - {label: CWD, detector: [paper/dyolo], paper: [0.430]}
    - {label: PWD, detector: [paper/dyolo-pwd], paper: [0.398]}
dyolo-10:
  title: D-YOLO, Table X. Weights of the detection and feature losses, on RTTS
  columns: [mAP]
  rows:
    - {label: 1 and 1, detector: [paper/dyolo-weights-v0], paper: [0.419]}
    - {label: 0.2 and 0.8, detector: [paper/dyolo-weights-v1], paper: [0.421]}
    - {label: 0.3 and 0.7, detector: [paper/dyolo-weights-v2], paper: [0.417]}
    - {label: 0.5 and 0.5, detector: [paper/dyolo-weights-v3], paper: [0.413]}
    - {label: 0.2 and 1, detector: [paper/dyolo-weights-v4], paper: [0.409]}
    - {label: 1 and dynamic, detector: [paper/dyolo], paper: [0.430]}
