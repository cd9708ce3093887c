# Table VII: the baseline on Cityscapes with rain.
extends: paper/yolov8n
sources:
  - {path: cityscapes/leftImg8bit, split: train, other_classes: skip}
weather: {fog: 0, rain: 1}
