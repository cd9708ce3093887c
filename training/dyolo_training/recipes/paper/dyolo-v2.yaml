# Table VIII, V2: the adapter alone, in a single branch.
extends: paper/dyolo
network: {fusion: none}
teacher: null
