# The lightweight YOLOv5s as published: ShuffleNetV2, GSConv, BiFPN and CBAM, behind a dehazer.
extends: paper/yolov5s-bifpn
network: {cbam: true}
dehaze_up_to: 1
