# Table X, V4: fixed weights of 0.2 for detection and 1 for features.
extends: paper/dyolo
teacher: {detection_weight: 0.2, weight: 1, first_weight: null}
