# D-YOLO as published, V5 of Tables VIII and X.
extends: paper/yolov8n
network: {adaption: odconv, fusion: attention}
teacher: {backbone: darknet53.c2ns_in1k, first_weight: 2, until: 0.3, freeze_adaption: true}
