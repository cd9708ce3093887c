# The results of "Object Detection in Hazy Environments, Based on an All-in-One Dehazing Network and
# the YOLOv5 Algorithm", with its percentages as fractions. Other authors' methods are left out.
aod-2:
  title: AOD-Net and YOLOv5s, Table 2. Dehazing on SOTS outdoor
  columns: [PSNR, SSIM]
  rows:
    - {label: Untouched}
    - {label: DCP, dehazer: [dark-channel], paper: [15.22, 0.79]}
    - {label: AOD-Net, dehazer: &plain [paper/aod-net, aod-net-plain], paper: [20.28, 0.82]}
    - {label: Improved AOD-Net, dehazer: &improved [paper/improved-aod-net, aod-net], paper: [21.02, 0.85]}
aod-5:
  title: AOD-Net and YOLOv5s, Table 5. Size at 640x640, and accuracy on VOC and KITTI
  columns: [parameters, GFLOPs, mAP, FPS]
  rows:
    - {label: YOLOv5s, detector: [paper/yolov5s], paper: [7.2, 16.5, 0.912, 87.6]}
    - {label: + ShuffleNetV2, detector: [paper/yolov5s-shufflenet], paper: [3.8, 8.1, 0.814, 82.7]}
    - {label: + GSConv, detector: [paper/yolov5s-gsconv], paper: [3.4, 7.5, 0.807, 81.2]}
    - {label: + BiFPN, detector: [paper/yolov5s-bifpn], paper: [3.9, 8.1, 0.831, 80.7]}
    - {label: + CBAM, detector: &lite [paper/lite-yolov5s, lite-yolov5s], paper: [4.5, 9.4, 0.873, 80.4]}
aod-6:
  title: AOD-Net and YOLOv5s, Table 6. Detection on RTTS
  columns: [bicycle, car, motorbike, person, mAP]
  classes: [bicycle, car, motorbike, person]
  rows:
    - {label: YOLOv5s, detector: [paper/yolov5s], paper: [0.393, 0.829, 0.737, 0.815, 0.694]}
    - label: AOD-Net + YOLOv5s
      dehazer: *plain
      detector: [paper/yolov5s]
      paper: [0.520, 0.864, 0.787, 0.850, 0.755]
    - label: Improved AOD-Net + YOLOv5s
      dehazer: *improved
      detector: [paper/yolov5s]
      paper: [0.564, 0.847, 0.798, 0.862, 0.774]
    - label: Improved AOD-Net + lightweight YOLOv5s
      dehazer: *improved
      detector: *lite
      paper: [0.590, 0.861, 0.797, 0.850, 0.768]
