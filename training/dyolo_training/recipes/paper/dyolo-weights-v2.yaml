# Table X, V2: fixed weights of 0.3 for detection and 0.7 for features.
extends: paper/dyolo
teacher: {detection_weight: 0.3, weight: 0.7, first_weight: null}
