"""Fit logistic regression on a file far larger than the memory of two Dask workers.

Prints the time, the round trips, the bytes that came back, and each worker's peak memory.
"""

import pickle
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from unittest.mock import patch

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

from fastlin import LogisticRegression
from fastlin.data.dask.blocks import Blocks

FEATURES, BLOCK_ROWS = 100, 100_000


def write_blocks(folder: Path, count: int) -> tuple[da.Array, da.Array]:
    rng = np.random.default_rng(0)
    scales, truth = np.logspace(-1, 2, FEATURES), rng.normal(size=FEATURES) / 5
    X, y = [], []
    for block in range(count):
        rows = rng.normal(size=(BLOCK_ROWS, FEATURES))
        labels = rows @ truth + rng.logistic(size=BLOCK_ROWS) > 1
        for parts, name, values in ((X, "X", rows * scales), (y, "y", labels)):
            path = folder / f"{name}{block}.npy"
            np.save(path, values)
            parts.append(da.from_delayed(dask.delayed(np.load)(path), values.shape, values.dtype))
    return da.concatenate(X), da.concatenate(y)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=8.0)
    blocks = round(parser.parse_args().gigabytes * 1e9 / (8 * FEATURES * BLOCK_ROWS))
    returned, compute = [], Blocks.compute

    def compute_and_count(self: Blocks) -> list:
        results = compute(self)
        returned.append(len(pickle.dumps(results)))
        return results

    workers = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "1GB"}
    with TemporaryDirectory() as folder:
        X, y = write_blocks(Path(folder), blocks)
        with (
            LocalCluster(**workers, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
            Client(cluster) as client,
            patch.object(Blocks, "compute", compute_and_count),
        ):
            start = perf_counter()
            model = LogisticRegression().fit(X, y)
            seconds = perf_counter() - start
            peaks = client.run(lambda: Path("/proc/self/status").read_text())
    print(f"{X.shape[0]:,} × {FEATURES} in {blocks} blocks, {X.nbytes / 1e9:.1f} GB")
    print(f"{seconds:.1f} s, {model.n_iter_[0]} iterations, gap {model.gap_:.0e}")
    print(f"{len(returned)} round trips; kB returned by each: {[n // 1000 for n in returned]}")
    for status in peaks.values():
        print(*(line for line in status.splitlines() if line.startswith("VmHWM")))


if __name__ == "__main__":
    main()
