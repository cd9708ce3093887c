# The lightweight YOLOv5s behind its dehazer, distilled from the large model on a GPU.
extends: gpu/dyolo
network: {family: yolov5, shufflenet: true, gsconv: true, bifpn: true, cbam: true}
dehaze_up_to: 1
# YOLOv5's loss is about 20 times smaller than YOLOv8's.
loss: {box: 0.05, objectness: 1.5, classes: 0.2}
teacher: {level_weights: [0.5, 0.3, 0.2], first_weight: 0.3, weight: 0.02}
samples: {dehazed: 0.85}
seed: 3
