import pytest
import torch

from dyolo_training.networks.factory import build_network
from dyolo_training.networks.multi_scale import fuse_views, predict_multi_scale
from dyolo_training.settings.loader import load_recipe

CELL_COUNT = 5


def make_view(*cells):
    """Return a one-class output whose first cells are `cells` and whose others are distant and empty."""
    background = [(900 + 50 * index, 900, 10, 10, 1e-6) for index in range(CELL_COUNT - len(cells))]
    return torch.tensor([*cells, *background]).T[None]


def test_matching_boxes_get_the_mean_score_and_the_weighted_mean_box():
    fused_output = fuse_views(
        [make_view((100, 100, 60, 60, 0.8)), make_view((104, 100, 60, 60, 0.4))], [1, 1]
    )
    for cell in (0, CELL_COUNT):
        assert fused_output[0, :, cell].tolist() == pytest.approx([100.8, 100, 60, 60, 0.6], abs=1e-3)
    assert fused_output[0, 4, 1:CELL_COUNT].max() < 1e-4


def test_box_in_one_of_two_views_loses_half_of_its_score():
    fused_output = fuse_views(
        [make_view((100, 100, 60, 60, 0.8)), make_view((300, 100, 60, 60, 0.6))], [1, 1]
    )
    assert fused_output[0, 4, [0, CELL_COUNT]].tolist() == pytest.approx([0.4, 0.3], abs=1e-3)


@pytest.mark.parametrize(("side", "scales"), [(32, [1, 0.25]), (600, [0.25, 1])])
def test_view_has_little_weight_for_a_box_outside_its_size_range(side, scales):
    fused_output = fuse_views([make_view((400, 400, side, side, 0.8)), make_view()], scales)
    assert fused_output[0, 4, 0] > 0.75


def test_nan_score_reaches_the_output():
    assert fuse_views([make_view((100, 100, 60, 60, torch.nan)), make_view()], [1, 1]).isnan().any()


def test_scaled_and_mirrored_views_map_back_to_the_input():
    class BrightRegion:
        def __init__(self, pixels):
            rows, columns = (pixels[0, 0] > 0.5).nonzero().T.float()
            top_left, bottom_right = (
                torch.stack([reduce(columns), reduce(rows)]) for reduce in (torch.min, torch.max)
            )
            self.cell = (
                *((top_left + bottom_right + 1) / 2).tolist(),
                *(bottom_right + 1 - top_left).tolist(),
                0.9,
            )

        def decode_output(self):
            return make_view(self.cell)

    pixels = torch.zeros(1, 3, 192, 320)
    pixels[..., 40:120, 20:120] = 1
    prediction, _ = predict_multi_scale(lambda view: (BrightRegion(view), []), pixels, [3, 4, 8])
    for cell in prediction.decode_output()[0, :, ::CELL_COUNT].T:
        assert cell.tolist() == pytest.approx([70, 80, 100, 80, 0.9], abs=0.9)


def test_network_trains_at_one_scale_and_predicts_at_every_scale():
    network, pixels = (
        build_network(load_recipe("default", ["network.scales=[4, 8]"])),
        torch.rand(2, 3, 64, 128),
    )
    assert network.train()(pixels)[0].decode_output().shape[2] == 168
    assert network.eval()(pixels)[0].decode_output().shape[2] == 2 * (42 + 168)
