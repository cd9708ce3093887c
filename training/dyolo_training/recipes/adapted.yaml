# The recipe of `dyolo-train adapt`, with the network, classes and initial weights of --from.
epochs: 150
sources:
  - {path: labelled/splits/train.json, soft_labels: true}
samples: {zoom: [0.5, 1.9], whole_frames_from: 0.8}
weather: {fog: 0.4, density: [0.2, 2.8]}
optimiser:
  method: muon
  rate: 0.0004
  backbone_rate: 0.0003
  warm_up: 0.05
  weight_decay: 0
  frozen: [backbone.body.conv_stem, backbone.body.bn1, backbone.body.blocks.0]  # those that --from has
  frozen_statistics: true
