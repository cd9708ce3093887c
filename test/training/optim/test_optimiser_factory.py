import pytest

from dyolo_training.optim.factory import compute_learning_rate_factor
from dyolo_training.settings.common import Optimiser


@pytest.mark.parametrize(("decay", "expected_late_factor"), [("linear", 0.25), ("cosine", 0.146)])
def test_learning_rate_has_warm_up_plateau_and_decay(decay, expected_late_factor):
    settings = Optimiser(warm_up=0.1, decay_from=0.2, decay=decay)
    factors = [compute_learning_rate_factor(settings, progress) for progress in (0, 0.15, 0.8, 1)]
    assert factors == pytest.approx([0.02, 1, expected_late_factor, 0], abs=1e-3)
