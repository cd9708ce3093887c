# AOD-Net with hybrid dilated convolutions and the MS-SSIM + L2 loss (section 2.2).
extends: paper/aod-net
network: {dilations: [1, 1, 2, 5, 1]}
structure: 0.1
