# Table VIII, V1: the teacher alone, on the backbone's features.
extends: paper/dyolo
network: {adaption: none, fusion: none}
