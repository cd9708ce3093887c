# Table X, V3: fixed weights of 0.5 for detection and 0.5 for features.
extends: paper/dyolo
teacher: {detection_weight: 0.5, weight: 0.5, first_weight: null}
