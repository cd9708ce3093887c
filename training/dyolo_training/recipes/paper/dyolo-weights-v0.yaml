# Table X, V0: fixed weights of 1 for detection and 1 for features.
extends: paper/dyolo
teacher: {detection_weight: 1, weight: 1, first_weight: null}
