"""What the cluster can hold."""

from collections import Counter
from typing import Any

from dask.base import get_scheduler

from fastlin._native.machine import memory_limit


def cluster_memory() -> float:
    """The bytes that the workers may use together; 0 without a cluster."""
    client: Any = getattr(get_scheduler(), "__self__", None)
    if not hasattr(client, "scheduler_info"):
        return 0.0
    workers = client.scheduler_info(n_workers=-1)["workers"]
    total = sum(worker["memory_limit"] or 0 for worker in workers.values())
    # A worker without a limit has its share of the machine that it runs on.
    if unlimited := [address for address, worker in workers.items() if not worker["memory_limit"]]:
        neighbours = Counter(worker["host"] for worker in workers.values())
        for address, limit in client.run(
            memory_limit, workers=unlimited, on_error="ignore"
        ).items():
            total += limit / neighbours[workers[address]["host"]]
    return float(total)
