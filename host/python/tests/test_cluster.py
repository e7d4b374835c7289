import os
import signal
import sys
import time
import uuid
from pathlib import Path

import fsspec
import numpy as np
import pandas as pd
from distributed import Client

sys.path.append(str(Path(__file__).parents[3] / "examples"))


def test_the_example_matches_pandas_though_a_worker_is_killed():
    import cluster

    rng, root = np.random.default_rng(0), f"bucket/{uuid.uuid4()}"
    fs = fsspec.filesystem("plugdock", scheme="s3")
    sales = pd.DataFrame(
        {
            "day": rng.integers(0, 36, 100_000),
            "city": rng.choice([f"city {number}" for number in range(50)], 100_000),
            "amount": rng.integers(0, 1000, 100_000),
        }
    )
    for day, part in sales.groupby("day"):
        fs.pipe(
            f"{root}/sales/day={day}/0.parquet", part.drop(columns="day").to_parquet(index=False)
        )

    with cluster.local_cluster() as workers, Client(workers) as client:
        processes = client.run(os.getpid)
        future = client.compute(cluster.total_by_city(f"s3://{root}/sales", f"s3://{root}/totals"))
        # One that holds results and has more to do.
        while not (
            busy := [w for w, keys in client.has_what().items() if keys and client.processing()[w]]
        ):
            assert not future.done()
            time.sleep(0.01)
        os.kill(processes[busy[0]], signal.SIGKILL)
        future.result(timeout=240)
        assert len(processes) == 3 and processes[busy[0]] not in client.run(os.getpid).values()

    totals = pd.read_parquet(f"{root}/totals", filesystem=fs).set_index("city")
    assert totals["amount"].to_dict() == sales.groupby("city")["amount"].sum().to_dict()
    assert len(totals) == 50
