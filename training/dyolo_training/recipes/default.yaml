# The default model from ImageNet weights. The files in ../settings explain every key.
name: default
minutes: 180
min_score: 0.25
network: {family: compact, bins: 1, adaption_from: 16}
teacher: {until: 0.2}
sources:
  - {path: bdd100k, share: 0.29}
  - {path: cityscapes-boxes, share: 0.14}
  - {path: voc, share: 0.18, close_ups: true}
  - {path: dhaka, share: 0.13, close_ups: true}
  - {path: coco-road, share: 0.07, close_ups: true}
  - {path: coco-people, share: 0.05, close_ups: true}
  - {path: tidar, share: 0.04, close_ups: true}
  - {path: exdark, share: 0.04, close_ups: true}
  - {path: hazy-person, share: 0.06, close_ups: true, hazy: true}
samples: {object_size: [18, 240], cache_gb: 7, workers: 1}
weather: {fog: 0.6, density: [0.2, 2.8]}
optimiser:
  method: muon
  frozen: [backbone.body.conv_stem, backbone.body.bn1]  # a sixth of a step's time on a CPU
