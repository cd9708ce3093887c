# Made models/aod-net.onnx: the improved AOD-Net, wider than the paper's and on thumbnails.
kind: dehazer
epochs: 22
input_size: [48, 64]
network: {width: 8, kernels: [3, 3, 3, 3, 3], dilations: [1, 2, 5, 9, 1]}
structure: 0.1
sources:
  - {path: voc, showing: [bicycle, bus, car, motorbike]}  # which are mostly outdoors
samples: {batch: 8}
optimiser: {rate: 0.004, weight_decay: 0, warm_up: 0.03, averaging: 0.99}
validation: {held_out: 0.1}
