# YOLOv8-C: the baseline on VOC without fog.
extends: paper/yolov8n
weather: {fog: 0}
