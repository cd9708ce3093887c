# The original AOD-Net, trained like aod-net.
extends: aod-net
network: {width: 3, kernels: [1, 3, 5, 7, 3], dilations: [1, 1, 1, 1, 1]}
structure: 0
