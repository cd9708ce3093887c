# YOLOv5s with Table 4's settings, on VOC and KITTI in clear weather.
epochs: 100
classes: [person, bicycle, car, motorbike, bus]
input_size: [640, 640]
min_score: 0.25
network: {family: yolov5}
sources:
  - {path: VOCdevkit/VOC2007, split: trainval, share: 0.15, other_classes: skip}
  - {path: VOCdevkit/VOC2012, split: trainval, share: 0.4, other_classes: skip}
  - {path: kitti, share: 0.45, other_classes: skip}
samples: {crop: null, batch: 32, mosaic: 1, zoom: [0.5, 1.5], workers: 8, cache_gb: 1}
weather: {fog: 0, monochrome: 0}
optimiser: {rate: 0.0001, backbone_rate: 0.0001, weight_decay: 0.0005, warm_up: 0.03, decay_from: 0, averaging: 0.9999}
loss: {box: 0.05, objectness: 1, classes: 0.03}  # YOLOv5's for five classes
validation: {held_out: 0.1, times: 20}
