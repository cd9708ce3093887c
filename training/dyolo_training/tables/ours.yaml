# Ablations of the papers' methods on the default model.
dehazing:
  title: Whether a dehazer helps the default model
  columns: &columns [pooled, mAP, car, person]
  classes: &classes [person, bicycle, car, motorbike, bus, truck]
  rows:
    - {label: No dehazer, detector: [default]}
    - {label: DCP, dehazer: [dark-channel], detector: [default]}
    - {label: AOD-Net, dehazer: [aod-net-plain], detector: [default]}
    - {label: Improved AOD-Net, dehazer: [aod-net], detector: [default]}
modules:
  title: Whether D-YOLO's modules help the default model, at equal training time
  columns: *columns
  classes: *classes
  rows:
    - {label: Without, detector: [default-plain]}
    - {label: With, detector: [default]}
