# Table 5: ShuffleNetV2 and GSConv.
extends: paper/yolov5s-shufflenet
network: {gsconv: true}
