import pytest
import torch
from support.training import TINY_DETECTOR_OVERRIDES, WHOLE_IMAGE_OVERRIDES
from torch import nn

from dyolo_training.engine.fit import fit
from dyolo_training.engine.precision import keep_slow_layers_in_fp32
from dyolo_training.settings.loader import load_recipe


@pytest.mark.parametrize("network", ["{width: 8}", "{family: yolov5, shufflenet: true, bifpn: true}"])
def test_mixed_precision_step_keeps_the_weights_finite(network, voc_directory, tmp_path):
    overrides = ("epochs=0.25", "samples.batch=1", "teacher=null", "network=null", f"network={network}")
    recipe = load_recipe(
        "default-plain", (*TINY_DETECTOR_OVERRIDES, *WHOLE_IMAGE_OVERRIDES, "optimiser.frozen=[]", *overrides)
    )
    weights = fit(recipe, voc_directory, tmp_path, precision="bf16-mixed").weights
    assert all(tensor.isfinite().all() for tensor in weights.values())


@pytest.mark.parametrize(
    ("kernel_size", "stride", "groups", "stays_in_fp32"),
    [(5, 1, 8, True), (3, 2, 8, True), (3, 1, 8, False), (5, 2, 1, False)],
)
def test_only_wide_or_strided_depthwise_layers_stay_in_fp32(kernel_size, stride, groups, stays_in_fp32):
    torch.manual_seed(0)
    layer = nn.Conv2d(8, 8, kernel_size, stride, groups=groups, bias=False)
    features = torch.randn(2, 8, 12, 12).bfloat16()
    (fp32_gradient,) = torch.autograd.grad(layer(features.float()).sum(), layer.weight)

    keep_slow_layers_in_fp32(nn.Sequential(layer))
    with torch.autocast("cpu", torch.bfloat16):
        output = layer(features)
    (mixed_gradient,) = torch.autograd.grad(output.sum(), layer.weight)

    assert output.dtype == torch.bfloat16
    assert torch.equal(mixed_gradient, fp32_gradient) == stays_in_fp32
