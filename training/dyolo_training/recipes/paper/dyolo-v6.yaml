# Table VIII, V6: plain convolutions in place of ODConv.
extends: paper/dyolo
network: {adaption: plain}
