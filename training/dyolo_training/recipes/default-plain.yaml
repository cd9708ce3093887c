# The default model without D-YOLO's adapter, fusion and teacher.
extends: default
network: {adaption: false}
teacher: null
