import pytest
import torch

from dyolo_training.networks.factory import build_network
from dyolo_training.optim.factory import build_optimiser
from dyolo_training.settings.loader import load_recipe

RECIPE = load_recipe("gpu/hybrid", ["network.depth=2"])


@pytest.fixture(scope="module")
def network():
    return build_network(RECIPE)


@pytest.mark.parametrize(("height", "width"), [(64, 96), (160, 128)])
def test_hybrid_network_predicts_every_cell_and_trains_both_backbones(network, height, width):
    network.zero_grad()
    prediction, features = network(255 * torch.rand(2, 3, height, width, generator=torch.manual_seed(0)))
    output = prediction.decode_output()
    output.sum().backward()

    level_sizes = [(height // stride, width // stride) for stride in (8, 16, 32)]
    assert [level.shape[2:] for level in features] == level_sizes
    assert [level.shape[1] for level in features] == network.dehazed_channels
    assert output.shape == (2, 4 + len(RECIPE.classes), sum(rows * columns for rows, columns in level_sizes))
    assert network.transformer.body.patch_embed.proj.weight.grad.abs().sum() > 0
    assert next(network.backbone.parameters()).grad.abs().sum() > 0


@pytest.mark.parametrize(
    ("name", "expected_rate", "is_adam_only"),
    [
        ("transformer.body.norm.weight", 1.5e-4, True),
        ("transformer.body.blocks.1.attn.qkv.weight", 1.5e-4, True),
        ("transformer.body.blocks.0.attn.qkv.weight", 1.5e-4 * 0.82, True),
        ("transformer.body.patch_embed.proj.weight", 1.5e-4 * 0.82**2, True),
        ("backbone.body.conv_stem.weight", RECIPE.optimiser.backbone_rate, False),
        ("token_projection.0.weight", RECIPE.optimiser.rate, False),
    ],
)
def test_transformer_learning_rate_decays_toward_the_input(network, name, expected_rate, is_adam_only):
    optimiser = build_optimiser(network.named_parameters("network"), RECIPE.optimiser)

    (group,) = (
        group for group in optimiser.param_groups if network.get_parameter(name) in set(group["params"])
    )
    assert group["peak"] == pytest.approx(expected_rate)
    assert group["adam_only"] == is_adam_only
