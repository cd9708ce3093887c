# The default network on the data set at --data alone, with its classes.
minutes: 120
classes: []
network: {bins: 1, adaption_from: 16}
optimiser: {method: muon}
teacher: {until: 0.3}
sources:
  - {path: .}
validation: {held_out: 0.1}
