std_msgs/Header header
vision_msgs/Detection2D[] detections
