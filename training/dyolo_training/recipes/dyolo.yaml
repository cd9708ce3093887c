# Made models/dyolo.onnx: D-YOLO from scratch on two cores.
extends: yolov8n
network: {adaption: odconv, fusion: attention}
# The default model's backbone costs a small fraction of DarkNet53, and is trained on road users.
# It is this run's only pretrained component, so its loss has a high initial weight.
teacher: {weights: default, first_weight: 8, freeze_adaption: true}
