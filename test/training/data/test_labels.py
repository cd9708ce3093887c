import numpy as np
import pytest
from support.training import (
    write_voc,
)
from support.training_datasets import create_tiny_dataset

from dyolo_ros.errors import InputError


def test_unknown_class_is_rejected_with_its_line_or_skipped_and_counted(tmp_path, caplog):
    write_voc(tmp_path, ("car", "cone"))
    with pytest.raises(InputError, match=r"0\.xml:\d: the recipe has no class 'cone'"):
        create_tiny_dataset("default", tmp_path)
    caplog.set_level("INFO", "dyolo_training")
    batch = create_tiny_dataset("default", tmp_path, "sources=[{path: ., other_classes: skip}]").sample_batch(
        np.random.default_rng(0)
    )
    assert "skipping cone 4" in caplog.text
    assert set(batch.labels.class_ids.tolist()) == {2}
