# Table 5: YOLOv5s with a ShuffleNetV2 backbone.
extends: paper/yolov5s
network: {shufflenet: true}
