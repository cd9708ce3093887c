# Trains the shipped default model further on near objects, and on water, dirt and blur on the lens.
# The shipped weights are the average of this run and its starting weights.
extends: default-further
minutes: 75
sources:
  - {path: bdd100k, share: 0.30}
  - {path: cityscapes-boxes, share: 0.14}
  - {path: voc, share: 0.15, close_ups: true}
  - {path: dhaka, share: 0.13, close_ups: true}
  - {path: coco-road, share: 0.11, close_ups: true}
  - {path: tidar, share: 0.06, close_ups: true}
  - {path: exdark, share: 0.03, close_ups: true}
  - {path: hazy-person, share: 0.05, close_ups: true, hazy: true}
samples:
  batch: 10
  crop: [384, 640]
  mosaic: 0.7
  object_size: [18, 380]
  whole_frames_from: 0.9
  near: 0.1
  padded: 0.05
  workers: 0
  cache_gb: 0
weather: {lens: 0.18, blur: 0.12}
optimiser: {rate: 0.0005, backbone_rate: 0.0003, decay_from: 0.1}
validation: {sources: [bdd100k-validation, hazy-person-validation], times: 1}
seed: 8
