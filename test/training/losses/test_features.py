import pytest
import torch

from dyolo_training.losses.features import FEATURE_DISTANCES


@pytest.mark.parametrize("name", FEATURE_DISTANCES)
def test_distance_is_zero_only_for_equal_features(name):
    student_features, teacher_features = torch.randn(2, 2, 4, 5, 5, generator=torch.manual_seed(0))
    assert FEATURE_DISTANCES[name](student_features, student_features) == pytest.approx(0, abs=1e-6)
    assert FEATURE_DISTANCES[name](student_features, teacher_features) > 0.1


def test_each_distance_has_its_own_invariance():
    features = torch.randn(2, 4, 5, 5, generator=torch.manual_seed(0))
    features_by_invariant_distance = {
        "cwd": features + torch.randn(4, 1, 1),
        "pwd": features + torch.randn(5, 5),
        "mgd": features.flip(1),
    }
    for name, other_features in features_by_invariant_distance.items():
        assert [
            key for key, distance in FEATURE_DISTANCES.items() if distance(features, other_features) < 1e-5
        ] == [name]
