# Table IX: matching guided distillation.
extends: paper/dyolo
teacher: {distance: mgd}
