"""The input sizes of a detector whose graph has a dynamic height and width."""

from dyolo_ros.errors import InputError
from dyolo_ros.imaging.image import ImageSize, parse_image_size
from dyolo_ros.imaging.letterbox import compute_scale

SIZE_MULTIPLE = 32  # the stride of the coarsest feature map
MAX_INPUT_DIMENSION = 4096

_ASPECT_RATIOS = [
    ImageSize(height, width) for width, height in ((7, 2), (12, 5), (16, 9), (4, 3), (1, 1), (3, 4), (9, 16))
]
_MIN_SCALE_GAIN = 1.05  # over the model's own size; a smaller gain does not justify another engine


def list_input_sizes(native_size: ImageSize) -> tuple[ImageSize, ...]:
    """Return `native_size`, and sizes for other aspect ratios that have at most its pixel count."""
    cell_count = native_size.height * native_size.width // SIZE_MULTIPLE**2
    candidates = [
        ImageSize(SIZE_MULTIPLE * row_count, SIZE_MULTIPLE * (cell_count // row_count))
        for row_count in range(1, cell_count + 1)
    ]
    sizes = [native_size]
    for aspect_ratio in _ASPECT_RATIOS:
        scale = max(compute_scale(aspect_ratio, size) for size in candidates)
        if scale >= _MIN_SCALE_GAIN * compute_scale(aspect_ratio, native_size):
            cell_counts = (-(-round(length * scale) // SIZE_MULTIPLE) for length in aspect_ratio)
            sizes.append(ImageSize(*(SIZE_MULTIPLE * count for count in cell_counts)))
    return tuple(dict.fromkeys(sizes))


def parse_input_size(value: str | tuple[int, int]) -> ImageSize:
    """Convert "WIDTHxHEIGHT", or a (height, width) pair as in `image.shape`, to a valid input size.

    Raises:
        InputError: `value` is malformed, or a dimension is not a multiple of 32 from 32 to 4096.
    """
    is_pair = isinstance(value, tuple | list) and len(value) == 2
    size = parse_image_size("input_size", f"{value[1]}x{value[0]}" if is_pair else str(value))
    if any(length not in range(SIZE_MULTIPLE, MAX_INPUT_DIMENSION + 1, SIZE_MULTIPLE) for length in size):
        raise InputError(
            f"the width and height of input_size must be multiples of {SIZE_MULTIPLE} from {SIZE_MULTIPLE} "
            f"to {MAX_INPUT_DIMENSION}, as in 640x384, got {size}"
        )
    return size
