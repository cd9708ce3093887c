# The recipe of `dyolo-train finetune`, with the network and initial weights of --from.
minutes: 20
epochs: 500
classes: []
sources:
  - {path: .}
samples: {zoom: [0.7, 1.4], whole_frames_from: 0.7}
optimiser: {rate: 0.0015, backbone_rate: 0.0003, warm_up: 0.05}
validation: {held_out: 0.1}
