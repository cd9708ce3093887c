# Table IX: the L2 distance between features.
extends: paper/dyolo
teacher: {distance: mimic-l2}
