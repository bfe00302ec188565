import dask
import pytest
from distributed import Client, LocalCluster


def _cluster():
    """Two worker processes with no memory limit, on the oldest instruction set."""
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit=0,
            env={"FASTLIN_ISA": "baseline"},
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
        ) as workers,
        Client(workers, set_as_default=False) as client,
    ):
        yield client


cluster = pytest.fixture(_cluster, scope="package", name="cluster")
cluster_to_break = pytest.fixture(_cluster, name="cluster_to_break")


@pytest.fixture(params=["cluster", "local"])
def scheduler(request):
    on_cluster = request.param == "cluster"
    with dask.config.set(scheduler=request.getfixturevalue("cluster") if on_cluster else "threads"):
        yield
