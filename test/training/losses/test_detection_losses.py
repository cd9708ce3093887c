import pytest
import torch
from torchvision.ops import box_iou

from dyolo_training.data.batch import Targets
from dyolo_training.losses.anchors import assign_anchors, compute_anchor_losses
from dyolo_training.losses.assignment import assign_cells
from dyolo_training.losses.detection import compute_detection_losses
from dyolo_training.networks.layers.anchor_free_head import CoupledHead, compute_cell_centres
from dyolo_training.networks.layers.anchor_head import AnchorHead

FEATURES = [torch.zeros(2, 8, side, side) for side in (8, 4, 2)]


def test_object_matches_three_cells_and_anchors_of_similar_shape():
    level = AnchorHead([8] * 3, 2)(FEATURES).levels[0]
    _, anchor_indices, cell_indices = assign_anchors(
        level, torch.tensor([[22.0, 18, 30, 42]])
    )  # 8x24 at (26, 30)
    assert set(anchor_indices.tolist()) == {0, 1}  # not the anchor of width 33
    assert {divmod(cell, 8) for cell in cell_indices.tolist()} == {(3, 3), (3, 2), (4, 3)}


@pytest.mark.parametrize("seed", range(5))
def test_cell_assignment_is_unique_and_independent_of_other_images(seed):
    generator = torch.manual_seed(seed)
    centres = compute_cell_centres(FEATURES[0], 8)
    distances = 20 * torch.rand(3, 4, 64, generator=generator)
    predicted_xyxy = torch.cat([centres - distances[:, :2], centres + distances[:, 2:]], 1)
    scores, image_indices = torch.rand(3, 2, 64, generator=generator), torch.tensor([0] * 4 + [2] * 6)
    corners = 30 * torch.rand(10, 2, 2, generator=generator) + 2
    xyxy, class_ids = corners.cumsum(1).flatten(1), torch.randint(2, (10,), generator=generator)
    xyxy[1] = xyxy[4] = xyxy[0]  # labelled twice, and in two images

    object_indices, cell_indices, quality = assign_cells(
        scores, predicted_xyxy, centres, image_indices, xyxy, class_ids
    )
    assert len(set(zip(image_indices[object_indices].tolist(), cell_indices.tolist(), strict=True))) == len(
        cell_indices
    )
    assert object_indices.bincount().max() <= 10
    for index in object_indices.unique():
        assigned_boxes = predicted_xyxy[image_indices[index], :, cell_indices[object_indices == index]].T
        assert quality[object_indices == index].max() == pytest.approx(
            box_iou(xyxy[index, None], assigned_boxes).max()
        )

    single_image_result = assign_cells(
        scores[2:], predicted_xyxy[2:], centres, image_indices[4:] - 2, xyxy[4:], class_ids[4:]
    )
    assert len(single_image_result[0])
    torch.testing.assert_close(
        single_image_result,
        tuple(tensor[object_indices >= 4] for tensor in (object_indices - 4, cell_indices, quality)),
    )


@pytest.mark.parametrize(
    ("head", "compute_losses"),
    [(AnchorHead([8] * 3, 2), compute_anchor_losses), (CoupledHead(8, 2, 4), compute_detection_losses)],
)
@pytest.mark.parametrize("is_labelled", [True, False])
def test_image_without_objects_has_loss_only_inside_the_loss_mask(head, compute_losses, is_labelled):
    no_indices = torch.zeros(0, dtype=torch.int64)
    targets = Targets(no_indices, torch.zeros(0, 4), torch.zeros(0, 2), torch.full((2, 2, 8, 8), is_labelled))
    total_loss = sum(compute_losses(head(FEATURES), targets).values())
    assert total_loss > 0 if is_labelled else total_loss == 0
