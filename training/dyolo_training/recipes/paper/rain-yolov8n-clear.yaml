# Table VII: the baseline on Cityscapes without rain.
extends: paper/rain-yolov8n
weather: {rain: 0}
