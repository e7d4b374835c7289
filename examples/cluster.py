"""Sums a partitioned Parquet data set by city on a Dask cluster, through plugdock.

python cluster.py s3://bucket/sales s3://bucket/totals [SCHEDULER]
"""

import sys
from typing import Any

import dask.dataframe as dd
import fsspec
from distributed import Client, LocalCluster


def total_by_city(source: str, target: str, **options: object) -> Any:
    """Gives the work, for `compute`. The filesystem travels to the workers with their tasks."""
    scheme = source.partition("://")[0] if "://" in source else "file"
    filesystem = fsspec.filesystem("plugdock", scheme=scheme, **options)
    sales = dd.read_parquet(source, columns=["city", "amount"], filesystem=filesystem)
    totals = sales.groupby("city").sum(split_out=2).reset_index()
    return totals.to_parquet(target, filesystem=filesystem, write_index=False, compute=False)


def local_cluster() -> Any:
    settings: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": None}
    return LocalCluster(n_workers=3, threads_per_worker=2, **settings)


if __name__ == "__main__":
    with Client(sys.argv[3] if len(sys.argv) > 3 else local_cluster()):
        total_by_city(sys.argv[1], sys.argv[2]).compute()
