from collections import defaultdict

import pytest
import torch

from dyolo_ros.errors import InputError
from dyolo_training.data.batch import DetectorBatch, Targets
from dyolo_training.data.echo import EchoingLoader


def make_batch(pixel_value=1):
    """Return a batch whose object, loss mask and visible cell are all the top-left 8x8 pixels."""
    image = torch.zeros(1, 3, 16, 32, dtype=torch.uint8)
    image[..., :8, :8] = pixel_value
    mask = image[:, :1, ::8, ::8] > 0
    targets = Targets(torch.tensor([0]), torch.tensor([[0.0, 0, 8, 8]]), torch.ones(1, 1), mask)
    return DetectorBatch(image, image, targets, mask[:, 0], targets)


def test_mirrored_repeat_flips_images_boxes_and_masks_together():
    batch = make_batch()

    repeated_batch = batch.repeat(mirrored=True)

    assert repeated_batch.clear is None
    assert repeated_batch.hazy[..., :8, 24:].all()
    assert repeated_batch.visible.nonzero().tolist() == [[0, 0, 3]]
    for targets in (repeated_batch.labels, repeated_batch.teacher_targets):
        assert targets.xyxy.tolist() == [[24, 0, 32, 8]]
        assert targets.loss_mask.nonzero().tolist() == [[0, 0, 0, 3]]
    assert batch.labels.xyxy.tolist() == [[0, 0, 8, 8]]


@pytest.mark.parametrize("use_count", [1, 2, 3])
def test_each_batch_is_yielded_use_count_times_with_alternating_mirroring(use_count):
    mirror_flags = defaultdict(list)
    for batch in EchoingLoader(map(make_batch, range(1, 41)), use_count):
        mirror_flags[int(batch.hazy.max())].append(bool(batch.hazy[0, 0, 0, -1]))

    assert [mirror_flags[value] for value in range(1, 11)] == [[False, True, False][:use_count]] * 10


def test_loader_error_is_yielded_and_ends_the_stream():
    error = InputError("unreadable image")

    assert list(EchoingLoader([error, make_batch()], 2)) == [error]
