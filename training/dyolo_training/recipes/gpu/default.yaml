# The default network from ImageNet weights, distilled from the large model on a GPU.
extends: gpu/hybrid
minutes: 12
input_size: [384, 640]
min_score: 0.25
network: {family: compact, bins: 1, adaption_from: 16}
teacher: {model: large, until: 1, detection_weight: 0.45, prediction_weight: 0.65, first_weight: 2, weight: 0.2}
sources:
  - {path: bdd100k, share: 0.33}
  - {path: cityscapes-boxes, share: 0.1}
  - {path: voc, share: 0.13, close_ups: true}
  - {path: dhaka, share: 0.12, close_ups: true}
  - {path: coco-road, share: 0.1, close_ups: true}
  - {path: tidar, share: 0.06, close_ups: true}
  - {path: exdark, share: 0.03, close_ups: true}
  - {path: hazy-person, share: 0.03, close_ups: true, hazy: true}
  - {path: bad-weather, share: 0.06, hazy: true, labelled: false}
samples: {batch: 64, crop: [384, 640], zoom: [0.7, 1.7], object_size: [16, 300], uses: 3, workers: 7}
optimiser: {rate: 0.004, backbone_rate: 0.003, weight_decay: 0.04, warm_up: 0.015}
seed: 1
