from functools import cache

import numpy as np
import pytest

from dyolo_ros.perception.tracking.assignment import solve_linear_assignment


def compute_min_cost_by_brute_force(cost_matrix, is_allowed):
    @cache
    def compute_min_cost(row, used_columns):
        if row == len(cost_matrix):
            return 0
        matched_costs = [
            cost_matrix[row, column] + compute_min_cost(row + 1, used_columns | {column})
            for column in set(np.flatnonzero(is_allowed[row])) - used_columns
        ]
        return min([compute_min_cost(row + 1, used_columns), *matched_costs])

    return compute_min_cost(0, frozenset())


@pytest.mark.parametrize("has_ties", [False, True])
def test_assignment_cost_equals_brute_force_minimum(has_ties):
    rng = np.random.default_rng(0)
    for _ in range(300):
        shape = rng.integers(0, 8, 2)
        cost_matrix = rng.uniform(-4, 1, shape).round(0 if has_ties else 6)
        is_allowed = rng.random(shape) < rng.uniform(0.2, 1.2)
        rows, columns = solve_linear_assignment(cost_matrix, is_allowed)
        assert len(set(rows)) == len(set(columns)) == len(rows)
        assert is_allowed[rows, columns].all()
        expected_cost = compute_min_cost_by_brute_force(cost_matrix, is_allowed)
        assert cost_matrix[rows, columns].sum() == pytest.approx(expected_cost)


def test_pruning_a_dense_matrix_keeps_the_lowest_cost_pairs():
    cost_matrix = np.random.default_rng(0).uniform(-1, 0, (300, 300)) - np.eye(300)
    rows, columns = solve_linear_assignment(cost_matrix - 2 * np.eye(300), cost_matrix < 0)
    assert sorted(rows) == list(range(300))
    assert (rows == columns).all()
