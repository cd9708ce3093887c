# Table X, V1: fixed weights of 0.2 for detection and 0.8 for features.
extends: paper/dyolo
teacher: {detection_weight: 0.2, weight: 0.8, first_weight: null}
