from pathlib import Path

import pytest
from support.training import (
    to_set_arguments,
)

from dyolo_ros.imaging.media_files import read_image


@pytest.mark.parametrize(("name", "size"), [("own-data", (4 * 260 + 4,) * 2), ("aod-net", (108, 532))])
def test_contact_sheet_has_the_size_of_one_batch(run_dyolo_train, voc_directory, name, size):
    result = run_dyolo_train(
        "samples",
        name,
        "--data",
        voc_directory,
        "--out",
        "sheet.png",
        *to_set_arguments("sources=[{path: .}]"),
    )
    assert result.code == 0
    assert read_image(Path("sheet.png")).shape[:2] == size
