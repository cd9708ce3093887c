import math

import pytest

from dyolo_ros.errors import InputError
from dyolo_ros.perception.calibration import Mount


@pytest.mark.parametrize(("height", "pitch"), [(0, 0), (-1, 0), (math.nan, 0), (1.5, 10), (1.5, math.nan)])
def test_out_of_range_height_or_pitch_raises_input_error(height, pitch):
    with pytest.raises(InputError, match="camera"):
        Mount.from_pitch(height, pitch)


def test_down_may_be_a_list():
    assert hash(Mount(1.5, [0, 1, 0])) == hash(Mount(1.5))
