import cv2
import numpy as np
import pytest

from dyolo_ros.imaging.fog_synthesis import add_fog
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.imaging.letterbox import resize_keeping_aspect_ratio
from dyolo_ros.imaging.media_files import read_image
from dyolo_ros.perception.visibility.estimation import Condition, estimate_visibility

pytestmark = pytest.mark.filterwarnings("error")

NETWORK_INPUT_SIZE = ImageSize(384, 640)


def make_textured_image():
    """Return an image of overlapping rectangles in random colours."""
    rng = np.random.default_rng(0)
    image = np.full((360, 640, 3), 120, np.uint8)
    for x, y, width, height in rng.integers([-20, -20, 5, 5], [640, 360, 50, 50], (1500, 4)).tolist():
        cv2.rectangle(image, (x, y), (x + width, y + height), rng.integers(0, 256, 3).tolist(), -1)
    return image


def make_noise_image(mean, std, shape=(360, 640, 3)):
    noise = np.random.default_rng(0).normal(mean, std, shape)
    return np.broadcast_to(noise, (*shape[:2], 3)).clip(0, 255).astype(np.uint8)


def make_hot_pixel_image():
    image = make_noise_image(3, 1)
    image[7::50, 9::70] = 255
    return image


def make_vignetted_image(grey_level, corner_gain, noise_std, centre=(0.5, 0.5)):
    """Return a uniform image with cosine-fourth vignetting that falls to `corner_gain` in the corners."""
    y, x = np.ogrid[:360, :640]
    squared_radius = ((x - 640 * centre[0]) ** 2 + (y - 360 * centre[1]) ** 2) / (320**2 + 180**2)
    mean = grey_level / (1 + (corner_gain**-0.5 - 1) * squared_radius) ** 2
    return make_noise_image(mean[..., None], noise_std)


def estimate_visibility_by_file(directory):
    return {
        path.stem: estimate_visibility(resize_keeping_aspect_ratio(read_image(path), NETWORK_INPUT_SIZE))
        for path in sorted(directory.iterdir())
    }


def assert_is_blank(image):
    estimate = estimate_visibility(image)
    assert (estimate.visibility, estimate.condition) == (0, Condition.BLANK)
    assert estimate.blank_cause


def compute_ranks(values):
    values = np.array(values)
    return (values[:, None] > values).sum(1) + (values[:, None] == values).sum(1) / 2


def test_visibility_decreases_monotonically_with_fog_density():
    densities = (0, 0.3, 0.6, 1, 1.5, 2.5, 4, 6)
    estimates = [
        estimate_visibility(add_fog(make_textured_image(), density=density)) for density in densities
    ]
    assert (np.diff([estimate.visibility for estimate in estimates]) < 0).all()
    conditions = [estimate.condition for estimate in estimates]
    assert conditions[:2] == [Condition.CLEAR] * 2
    assert conditions[-4:] == [Condition.FOGGY] * 4


def test_visibility_is_invariant_to_exposure_resolution_and_colour():
    image = add_fog(make_textured_image(), density=0.5)
    expected_visibility = estimate_visibility(image).visibility
    grey_image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    for variant in (image // 2, grey_image, cv2.resize(image, (416, 234)), cv2.resize(image, (1280, 720))):
        assert estimate_visibility(variant).visibility == pytest.approx(expected_visibility, abs=0.05)


def test_underexposed_image_is_classified_as_dark():
    assert estimate_visibility(make_textured_image() // 12).condition is Condition.DARK


@pytest.mark.parametrize(
    "make_image",
    [
        pytest.param(lambda: make_noise_image(0, 0), id="black"),
        pytest.param(lambda: make_noise_image(255, 0), id="white"),
        pytest.param(lambda: make_noise_image((0, 135, 0), 0), id="YUV of zeros"),
        pytest.param(lambda: make_noise_image(255, 4), id="noise on white"),
        pytest.param(lambda: make_noise_image(2, 2), id="noise on black"),
        pytest.param(lambda: make_noise_image(16, 15), id="high gain"),
        pytest.param(lambda: make_noise_image(16, 10, (360, 640, 1)), id="mono"),
        pytest.param(
            lambda: resize_keeping_aspect_ratio(make_noise_image(12, 6, (120, 160, 3)), NETWORK_INPUT_SIZE),
            id="upscaled",
        ),
        pytest.param(
            lambda: cv2.imdecode(cv2.imencode(".jpg", make_noise_image(12, 8), [1, 50])[1], 1), id="JPEG"
        ),
        pytest.param(lambda: make_noise_image(8, 3) + make_noise_image(4, 2, (360, 1, 1)), id="banding"),
        pytest.param(make_hot_pixel_image, id="hot pixels"),
    ],
)
def test_covered_or_saturated_sensor_is_classified_as_blank(make_image):
    assert_is_blank(make_image())


@pytest.mark.parametrize("seed", range(20))
def test_uniform_image_with_vignetting_is_classified_as_blank(seed):
    rng = np.random.default_rng(seed)
    image = make_vignetted_image(
        rng.uniform(20, 230), rng.uniform(0.25, 0.9), rng.uniform(0, 12), rng.uniform(0.47, 0.53, 2)
    )
    assert_is_blank(image)


def test_vignetted_image_with_one_object_and_vertical_gradient_get_a_warning():
    vignetted_image = make_vignetted_image(190, 0.4, 2)
    vignetted_image[181:201, 303:323] -= 10
    assert estimate_visibility(vignetted_image).condition in (Condition.FOGGY, Condition.OBSTRUCTED)
    gradient_image = make_noise_image(np.linspace(200, 90, 360)[:, None, None], 2)
    assert estimate_visibility(gradient_image).condition is Condition.FOGGY


@pytest.mark.parametrize(
    ("grey_level", "object_contrast", "object_size", "expected_condition"),
    [(3, 120, 5, Condition.DARK), (190, -10, 20, Condition.FOGGY)],
)
def test_dark_or_foggy_image_with_one_small_object_is_not_blank(
    grey_level, object_contrast, object_size, expected_condition
):
    image = make_noise_image(grey_level, 2)
    image[181 : 181 + object_size, 303 : 303 + object_size] = grey_level + object_contrast
    assert estimate_visibility(image).condition is expected_condition


@pytest.mark.parametrize("shape", [(1, 1), (1, 640), (384, 1), (2, 3), (7, 640), (383, 211), (1, 5000)])
def test_visibility_is_between_0_and_1_for_any_image_size(shape):
    assert 0 <= estimate_visibility(make_noise_image(128, 60, (*shape, 3))).visibility <= 1


def test_visibility_correlates_with_measured_highway_visibility(shared):
    estimates = estimate_visibility_by_file(shared / "highway-visibility")
    measured_metres = [int(file_stem.rpartition("_")[2].removesuffix("m")) for file_stem in estimates]
    visibilities = [estimate.visibility for estimate in estimates.values()]
    rank_correlation = np.corrcoef(compute_ranks(measured_metres), compute_ranks(visibilities))[0, 1]
    print(f"Spearman {rank_correlation:.3f} over {len(estimates)} frames")
    assert rank_correlation >= 0.78
    assert Condition.BLANK not in {estimate.condition for estimate in estimates.values()}
