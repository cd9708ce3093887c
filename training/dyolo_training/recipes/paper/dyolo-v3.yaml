# Table VIII, V3: the teacher and the adapter, in a single branch.
extends: paper/dyolo
network: {fusion: none}
