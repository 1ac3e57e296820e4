"""`--cluster`: workers on the hosts of a Dask cluster. `docs/cluster.md` describes it."""
