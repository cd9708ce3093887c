# D-YOLO's baseline, V0 of Table VIII: YOLOv8n on VOC-Foggy with section IV-B's settings.
epochs: 100
classes: [person, bicycle, car, motorbike, bus]
input_size: [448, 640]
min_score: 0.25
network: {family: yolov8}
sources:
  - {path: VOCdevkit/VOC2007, split: trainval, share: 0.3, other_classes: skip}
  - {path: VOCdevkit/VOC2012, split: trainval, share: 0.7, other_classes: skip}
samples: {crop: null, batch: 16, mosaic: 0, zoom: [0.5, 1.5], workers: 8, cache_gb: 1}
weather: {fog: 1, depth: centred, airlight: [127.5, 127.5], density: [0.07, 0.12], monochrome: 0}
optimiser:
  method: sgd
  rate: 0.01
  backbone_rate: 0.01
  weight_decay: 0.0005
  warm_up: 0.03
  decay: cosine
  decay_from: 0
  averaging: 0.9999
loss: {classes: 0.5}
