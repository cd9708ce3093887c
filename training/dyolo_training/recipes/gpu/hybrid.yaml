# A DINOv2 transformer beside a CNN, as a teacher. Sized for one data-centre GPU and 16 cores.
minutes: 8.5
input_size: [576, 960]
min_score: 0.3
network: {family: hybrid}
sources:
  - {path: bdd100k, share: 0.33}
  - {path: cityscapes-boxes, share: 0.11}
  - {path: voc, share: 0.15, close_ups: true}
  - {path: dhaka, share: 0.12, close_ups: true}
  - {path: coco-road, share: 0.11, close_ups: true}
  - {path: tidar, share: 0.06, close_ups: true}
  - {path: exdark, share: 0.04, close_ups: true}
  - {path: hazy-person, share: 0.025, close_ups: true, hazy: true}
samples:
  batch: 32
  crop: [576, 960]
  mosaic: 0.55
  zoom: [0.55, 1.4]
  object_size: [22, 420]
  whole_frames_from: 0.88
  near: 0.06
  padded: 0.06
  uses: 2
  workers: 14
  cache_gb: 24
weather: {fog: 0.6, density: [0.2, 2.8], rain: 0.03, lens: 0.12, blur: 0.1}
optimiser:
  method: muon
  rate: 0.002
  backbone_rate: 0.001
  weight_decay: 0.05
  warm_up: 0.025
  decay_from: 0.25
validation: {sources: [bdd100k-validation, hazy-person-validation], times: 2}
