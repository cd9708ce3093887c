# Table IX: pixel-wise divergence.
extends: paper/dyolo
teacher: {distance: pwd}
