# Table 5: ShuffleNetV2, GSConv and BiFPN.
extends: paper/yolov5s-gsconv
network: {bifpn: true}
