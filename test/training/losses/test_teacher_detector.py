import pytest
import torch
from support.training import HEIGHT, WIDTH
from torch.nn import functional
from torchvision.ops import box_iou

from dyolo_ros.errors import ModelError
from dyolo_ros.evaluation.datasets.layouts import read_dataset
from dyolo_ros.imaging.media_files import read_image
from dyolo_training.data.dataset import stack_images
from dyolo_training.losses.teacher_detector import TeacherDetector, find_local_maxima
from dyolo_training.settings.loader import load_recipe


def test_teacher_targets_use_the_students_pixels_and_classes(train_overfitted_model, voc_directory):
    student_recipe = load_recipe(
        "default", [f"input_size=[{2 * HEIGHT}, {2 * WIDTH}]", "classes=[cone, car]"]
    )
    teacher = TeacherDetector(str(train_overfitted_model("default")), student_recipe)
    labelled_image = read_dataset(voc_directory, "train").images[0]
    clear_pixels = functional.interpolate(stack_images([read_image(labelled_image.path)] * 2), scale_factor=2)
    visible_mask = torch.ones(2, HEIGHT // 4, WIDTH // 4, dtype=torch.bool)
    visible_mask[1] = False

    targets, features = teacher.predict(clear_pixels, visible_mask)

    expected_xyxy = 2 * torch.from_numpy(labelled_image.xyxy[[labelled_image.names.index("car")]])
    assert box_iou(targets.xyxy[:1], expected_xyxy) > 0.6
    assert set(targets.image_indices.tolist()) == {0}
    assert targets.scores[0, 1] > 0.3
    assert not targets.scores[:, 0].any()
    assert targets.loss_mask.flatten(2).any(2).tolist() == [[False, True], [False, False]]
    assert features[0].shape[2:] == (HEIGHT // 8, WIDTH // 8)


@pytest.mark.parametrize(
    ("model", "message"), [("aod-net", "expected a detector"), ("default", "none of the classes cone")]
)
def test_unusable_teacher_is_rejected(model, message):
    with pytest.raises(ModelError, match=message):
        TeacherDetector(model, load_recipe("default", ["classes=[cone]"]))


@pytest.mark.parametrize("seed", range(3))
def test_fast_nms_matches_a_loop_over_higher_scoring_boxes(seed):
    top_left, extent = 20 * torch.rand(2, 3, 2, 40, generator=torch.manual_seed(seed))
    bottom_right = top_left + extent + 20
    expected_mask = [
        [not (box_iou(boxes[:index], boxes[index, None]) > 0.6).any() for index in range(len(boxes))]
        for boxes in torch.cat([top_left, bottom_right], 1).mT
    ]

    keep_mask = find_local_maxima(top_left, bottom_right)

    assert keep_mask.tolist() == expected_mask
    assert 3 < keep_mask.sum() < keep_mask.numel()
