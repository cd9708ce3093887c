# Made models/lite-yolov5s.onnx: the lightweight YOLOv5s from scratch, behind the improved AOD-Net.
extends: yolov8n
minutes: 40
network: {family: yolov5, shufflenet: true, gsconv: true, bifpn: true, cbam: true}
dehaze_up_to: 1
# YOLOv5 scales objectness by the image's area, which assumes as many objects in a crop as in a frame.
loss: {box: 0.05, objectness: 8, classes: 0.15}
# Replaces ImageNet weights, which this backbone lacks. YOLOv5's loss is about 50 times smaller than YOLOv8's.
teacher: {weights: default, level_weights: [0.4, 0.4, 0.2], first_weight: 0.2, weight: 0.02, until: 0.4}
weather: {airlight: [80, 240]}  # dehazing leaves fog darker
