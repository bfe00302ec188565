"""Divides rows into clusters, between which an RBF kernel is small.

Solving each on its own finds most of the support vectors, at a fraction of the cost; and among the
free ones, it moves together those that would undo each other's steps. See Hsieh, Si and Dhillon
2014, "A divide-and-conquer solver for kernel support vector machines".
"""

import numpy as np

from fastlin.data.design import Centring, Design
from fastlin.data.kernels import KernelMatrix
from fastlin.data.matrices import Array
from fastlin.data.statistics import spread_places
from fastlin.solvers.tuning import kernel as tuning


def neighbourhoods(matrix: KernelMatrix, rows: Array, threads: int) -> list[Array]:
    """A mask of the rows for each; or none, where dividing would not pay."""
    if len(rows) < tuning.DIVIDED_ROWS or matrix.kernel.name != "rbf":
        return []
    count = min(len(rows) // tuning.CLUSTER_ROWS, tuning.MOST_CLUSTERS)
    clusters = _cluster(matrix, rows, count, threads)
    sizes = np.bincount(clusters)
    if sizes.max() > tuning.MOST_KEPT * len(rows) + tuning.CLUSTER_ROWS / 2:
        return []
    return [clusters == cluster for cluster in np.flatnonzero(sizes > 1)]


def _cluster(matrix: KernelMatrix, rows: Array, count: int, threads: int) -> Array:
    """Each row's number among so many clusters, by Lloyd's k-means on a sample."""
    design = Design(matrix.X, Centring(matrix.centre, 0.0, True), True, threads)
    sample = design.take(rows[spread_places(len(rows), tuning.CLUSTERED_ROWS * count)])
    members = np.eye(count, sample.X.rows)
    for _ in range(tuning.LLOYD_STEPS):
        sums = sample.transposed_times(members)
        means = sums / np.maximum(sums[:, -1:], 1)
        # The nearest mean c has the largest x·c − ½‖c‖².
        means[:, -1] = -np.square(means[:, :-1]).sum(axis=1) / 2
        members = np.eye(count).take(sample.times(means).argmax(axis=0), axis=1)
    return design.take(rows).times(means).argmax(axis=0)
