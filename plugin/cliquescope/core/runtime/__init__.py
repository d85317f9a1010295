"""How work is run: on threads or a Dask cluster, within limits, with progress shown."""
