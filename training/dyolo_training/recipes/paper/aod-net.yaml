# AOD-Net as in Table 1 and section 4.1.1, on RESIDE's outdoor training set.
kind: dehazer
epochs: 20
input_size: [480, 640]
sources:
  - {path: OTS, paired: true}
samples: {batch: 16, workers: 8, cache_gb: 0}
optimiser: {rate: 0.0001, weight_decay: 0, warm_up: 0, decay_from: 1}
