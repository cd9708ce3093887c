# Table VII: D-YOLO on Cityscapes with rain.
extends: paper/dyolo
sources:
  - {path: cityscapes/leftImg8bit, split: train, other_classes: skip}
weather: {fog: 0, rain: 1}
