# YOLOv8n from scratch in 36 minutes on two cores: the baseline for dyolo.
# The step count limits a short run, so crops are small. Class balancing is weak, because
# most objects in fog are cars.
minutes: 36
min_score: 0.25
network: {family: yolov8}
sources:
  - {path: bdd100k, share: 0.64}
  - {path: voc, share: 0.24, close_ups: true}
  - {path: exdark, share: 0.04, close_ups: true}
  - {path: hazy-person, share: 0.08, close_ups: true, hazy: true}
samples:
  crop: 192
  mosaic: 0.4
  object_size: [24, 170]
  rarity: 0.3
  whole_frames_from: 0.94  # two frames per batch, so that the pooling modules train on whole frames
  cache_gb: 7
optimiser: {rate: 0.003, backbone_rate: 0.003, weight_decay: 0.05, warm_up: 0.03, averaging: 0.995}
