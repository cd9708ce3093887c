# Table VIII, V4: two branches, added without attention.
extends: paper/dyolo
network: {fusion: sum}
