"""Starts a Dask cluster on loopback."""

from distributed import LocalCluster


def local_cluster(workers: int) -> LocalCluster:
    return LocalCluster(
        host="127.0.0.1",
        n_workers=workers,
        threads_per_worker=1,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        memory_limit=0,
    )
