# D-YOLO from random weights, distilled from the large model on a GPU.
extends: gpu/default
network: {family: yolov8, adaption: odconv, fusion: attention}
teacher: {first_weight: 6, weight: 0.5}
samples: {batch: 48, workers: 3}
optimiser: {rate: 0.005, backbone_rate: 0.005}
seed: 2
