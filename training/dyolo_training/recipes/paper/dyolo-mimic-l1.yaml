# Table IX: the L1 distance between features.
extends: paper/dyolo
teacher: {distance: mimic-l1}
