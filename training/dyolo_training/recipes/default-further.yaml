# Trains the shipped default model further.
extends: default
name: default
start_from: default
minutes: 135
teacher: null
samples: {batch: 32, whole_frames_from: 0.85}
optimiser:
  rate: 0.003
  backbone_rate: 0.0015
  warm_up: 0.01
  decay_from: 0.15
seed: 7
