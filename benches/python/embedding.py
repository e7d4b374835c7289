"""The Python package beside its peers: embedding.py FUNCTION ARGUMENTS..."""

import json
import os
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

TABLE = "bucket/table.parquet"


def compare(work: str, rounds: int, contenders: dict[str, Callable[[], float]]) -> None:
    """They take turns. Ours is first. Prints each round's two times, for the fastest peer."""
    times = [[measure() for measure in contenders.values()] for _ in range(rounds)]
    medians = [statistics.median(column) for column in zip(*times, strict=True)]
    best = medians.index(min(medians[1:]), 1)
    print(json.dumps([work, list(contenders)[best], [[row[0], row[best]] for row in times]]))


def in_fresh_process(*arguments: str) -> float:
    return float(subprocess.run([sys.executable, *arguments], check=True, stdout=-1).stdout)


def start() -> None:
    with open("small", "wb") as file:
        file.write(bytes(4096))
    lines = {
        "plugdock": "import plugdock; plugdock.Host().open('small', 'rb').read()",
        "fsspec": "import fsspec; fsspec.filesystem('file').open('small', 'rb').read()",
    }
    timed = "from time import perf_counter as now; start = now(); {}; print(now() - start)"
    contenders: dict[str, Callable[[], float]] = {
        name: partial(in_fresh_process, "-c", timed.format(line)) for name, line in lines.items()
    }
    compare("Import, and read a small file", 21, contenders)


def op() -> None:
    import plugdock
    import torch

    host = plugdock.Host()
    ours, theirs = host.tensor(1.5, dtype="f32"), torch.tensor(1.5)

    def timer(statement: str, **names: object) -> Callable[[], float]:
        return lambda: timeit.timeit(statement, number=100_000, globals=names) / 100_000

    for mine, peer in [("a + a",) * 2, ("a * 2.0",) * 2, ("lib.op('Add', a, a)", "lib.add(a, a)")]:
        contenders = {
            "plugdock": timer(mine, a=ours, lib=host),
            "PyTorch": timer(peer, a=theirs, lib=torch),
        }
        compare(f"`{mine.replace('lib', 'host')}` on scalars", 11, contenders)


def our_training() -> tuple[dict[str, Any], Any, Callable[[int], None]]:
    """The example, a batch, and its own steps. What the pixels are changes no time."""
    import runpy

    import numpy
    import plugdock

    example = runpy.run_path(os.path.join(os.path.dirname(__file__), "../../examples/digits.py"))
    host, random, first = plugdock.Host(), numpy.random.default_rng(0), example["first_weights"]()
    batch = (
        random.random((example["BATCH"], 64), "float32"),
        random.integers(10, size=example["BATCH"]),
    )
    our_batch = [host.tensor(part) for part in batch]

    def ours(count: int) -> None:
        weights = {name: host.tensor(array) for name, array in first.items()}
        for _ in range(count):
            weights, _ = example["step"](host, weights, *our_batch)

    return example, batch, ours


def train(factor: str) -> None:
    print(timeit.timeit(partial(our_training()[2], 200 * int(factor)), number=1))


def training() -> None:
    import torch

    example, batch, ours = our_training()
    first, (images, labels) = example["first_weights"](), map(torch.tensor, batch)

    def theirs(count: int) -> None:
        weights = [torch.tensor(array, requires_grad=True) for array in first.values()]
        for _ in range(count):
            hidden = torch.addmm(weights[1], images, weights[0]).relu()
            scores = torch.addmm(weights[3], hidden, weights[2])
            gradients = torch.autograd.grad(
                torch.nn.functional.cross_entropy(scores, labels), weights
            )
            with torch.no_grad():
                for weight, gradient in zip(weights, gradients, strict=True):
                    weight.sub_(gradient, alpha=example["RATE"])

    def timer(steps: Callable[[int], None], threads: int = 2) -> float:
        torch.set_num_threads(threads)
        return timeit.timeit(partial(steps, 200), number=1) / 200

    contenders: dict[str, Callable[[], float]] = {
        "plugdock": partial(timer, ours),
        "PyTorch": partial(timer, theirs),
        "PyTorch, 1 thread": partial(timer, theirs, 1),
    }
    compare("A training step", 21, contenders)


def upload() -> None:
    import numpy
    import plugdock
    import pyarrow.parquet

    rng = numpy.random.default_rng(0)
    columns = {f"c{index}": rng.random(3_125_000) for index in range(20)}
    with plugdock.Host().open(f"s3://{TABLE}", "wb") as file:
        pyarrow.parquet.write_table(pyarrow.table(columns), file, use_dictionary=False)


def read_parquet(client: str, which: str, repeats: str = "1") -> None:
    import fsspec
    import pyarrow.dataset
    import pyarrow.fs
    import pyarrow.parquet

    filesystem: Any
    if client == "pyarrow":
        endpoint = os.environ["AWS_ENDPOINT_URL"]
        filesystem = pyarrow.fs.S3FileSystem(endpoint_override=endpoint, region="us-east-1")
    elif client == "s3fs":
        filesystem = fsspec.filesystem("s3")
    else:
        filesystem = fsspec.filesystem("plugdock", scheme="s3")
    columns = ["c3", "c11"] if which == "two" else None
    begun = time.perf_counter()
    for repeat in range(int(repeats)):
        if repeat:
            filesystem.host.flush_caches("s3://bucket")
        table = pyarrow.parquet.read_table(TABLE, columns=columns, filesystem=filesystem)
    print(time.perf_counter() - begun)
    assert table.shape == (3_125_000, 2 if columns else 20)
    # pyarrow can hang at exit while its threads still hold a Python filesystem, such as s3fs.
    time.sleep(0.2)


def parquet() -> None:
    for which, rounds in [("two", 3), ("all", 3)]:
        contenders: dict[str, Callable[[], float]] = {
            client: partial(in_fresh_process, __file__, "read_parquet", client, which)
            for client in ["plugdock", "pyarrow", "s3fs"]
        }
        compare(f"pyarrow: {which} of 20 columns in 500 MB", rounds, contenders)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
