"""A solver for the sparse linear assignment problem.

SciPy has one too, but importing SciPy takes longer than the node's whole start-up.
"""

import heapq
import math

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]

_MAX_EXACT_PAIR_COUNT = 2000  # with more allowed pairs than this, the solution is approximate
_PRUNED_ROW_COUNT = 4  # the rows per column that the approximation considers


def solve_linear_assignment(
    cost_matrix: NDArray[np.float64], is_allowed: NDArray[np.bool_]
) -> tuple[Indices, Indices]:
    """Match rows to columns, each at most once, at the minimum total cost.

    To bound the run time, each column considers only its `_PRUNED_ROW_COUNT` lowest-cost rows if more
    than `_MAX_EXACT_PAIR_COUNT` pairs are allowed.

    Args:
        cost_matrix: The cost of each pair. An unmatched row costs 0, so only negative costs are matched.
        is_allowed: A mask of the pairs that may be matched.

    Returns:
        The row indices and the column indices of the matched pairs.
    """
    row_count, column_count = cost_matrix.shape
    if np.count_nonzero(is_allowed) > _MAX_EXACT_PAIR_COUNT and row_count > _PRUNED_ROW_COUNT:
        partitioned_costs = np.partition(
            np.where(is_allowed, cost_matrix, np.inf), _PRUNED_ROW_COUNT - 1, axis=0
        )
        is_allowed = is_allowed & (cost_matrix <= partitioned_costs[_PRUNED_ROW_COUNT - 1])
    flat_indices = np.flatnonzero(is_allowed & (cost_matrix < 0))
    rows, columns = np.divmod(flat_indices, max(1, column_count))
    if len(set(rows.tolist())) == len(set(columns.tolist())) == len(flat_indices):  # no pairs conflict
        return rows, columns
    costs_by_row: dict[int, dict[int, float]] = {}
    pair_costs = cost_matrix.take(flat_indices).tolist()
    for row, column, cost in zip(rows.tolist(), columns.tolist(), pair_costs, strict=True):
        if row not in costs_by_row:
            costs_by_row[row] = {column_count + row: 0.0}  # a dummy column, which means unmatched
        costs_by_row[row][column] = cost

    row_by_column: dict[int, int] = {}
    dual_variables = [0.0] * (column_count + row_count)
    for row, costs in costs_by_row.items():
        if (min_cost_column := min(costs, key=costs.__getitem__)) in row_by_column:
            _augment_shortest_path(row, costs_by_row, row_by_column, dual_variables)
        else:
            row_by_column[min_cost_column] = row
    matched_columns = [column for column in row_by_column if column < column_count]
    matched_rows = [row_by_column[column] for column in matched_columns]
    return np.array(matched_rows, np.intp), np.array(matched_columns, np.intp)


def _augment_shortest_path(
    row: int,
    costs_by_row: dict[int, dict[int, float]],
    row_by_column: dict[int, int],
    dual_variables: list[float],
) -> None:
    """Assign `row` along the shortest augmenting path, as in the Jonker-Volgenant algorithm.

    `row_by_column` and `dual_variables` are updated in place.
    """
    queue = [(cost + dual_variables[column], column, -1) for column, cost in costs_by_row[row].items()]
    heapq.heapify(queue)
    visited_columns: dict[int, tuple[float, int]] = {}  # column to (path cost, predecessor column)
    tentative_costs: dict[int, float] = {}
    while True:
        path_cost, column, predecessor = heapq.heappop(queue)
        if column in visited_columns:
            continue
        visited_columns[column] = path_cost, predecessor
        if column not in row_by_column:
            break
        costs = costs_by_row[row_by_column[column]]
        base_cost = path_cost - costs[column] - dual_variables[column]
        for next_column, cost in costs.items():
            next_path_cost = base_cost + cost + dual_variables[next_column]
            if next_path_cost < tentative_costs.get(next_column, math.inf):
                tentative_costs[next_column] = next_path_cost
                heapq.heappush(queue, (next_path_cost, next_column, column))

    for visited_column, (partial_cost, _) in visited_columns.items():
        dual_variables[visited_column] += path_cost - partial_cost
    while (predecessor := visited_columns[column][1]) >= 0:
        row_by_column[column], column = row_by_column[predecessor], predecessor
    row_by_column[column] = row
