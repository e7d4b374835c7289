"""The reference for `plugdock tensors`: NumPy, and the safetensors package.

tensors.py figures FILE    print NumPy's figures as JSON
tensors.py awkward FILE    write tensors of every type, with the values that trip sums up
tensors.py sample FILE     write examples/sample.safetensors
"""

import json
import math
import sys
import warnings
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from safetensors import deserialize
from safetensors.numpy import save_file

FLOATS: dict[str, Any] = {"f64": "f8", "f32": "f4", "f16": "f2", "bf16": ml_dtypes.bfloat16}
INTEGERS = {f"{sign}{8 * size}": f"{sign}{size}" for sign in "iu" for size in (1, 2, 4, 8)}
DTYPES = FLOATS | INTEGERS | {"bool": "?"}
# More than two of the chunks that the command reads, and no multiple of a vector's width.
LONG = 300_007


def spelt(value: float) -> float | str:
    return value if math.isfinite(value) else json.dumps(value)


def figures(name: str, dtype: str, array: np.ndarray) -> dict[str, Any]:
    wide = array.astype(np.float64)
    nan, inf = int(np.isnan(wide).sum()), int(np.isinf(wide).sum())
    result = {"name": name, "dtype": dtype, "shape": list(array.shape), "nan": nan, "inf": inf}
    if array.size == nan:
        return result | {"min": None, "max": None, "mean": None}
    if dtype in FLOATS:
        low, high = spelt(float(np.nanmin(wide))), spelt(float(np.nanmax(wide)))
    else:
        low, high = int(array.min()), int(array.max())
    return result | {"min": low, "max": high, "mean": spelt(float(np.nanmean(wide)))}


def print_figures(path: str) -> None:
    results = []
    for name, stored in sorted(deserialize(Path(path).read_bytes())):
        dtype = stored["dtype"].lower()
        array = np.frombuffer(stored["data"], DTYPES[dtype]).reshape(stored["shape"])
        results.append(figures(name, dtype, array))
    print(json.dumps(results))


def awkward() -> dict[str, np.ndarray]:
    random = np.random.default_rng(2)
    tensors = {"bool": random.random(LONG) < 0.25}
    for name, dtype in DTYPES.items():
        tensors[f"{name}.empty"] = np.zeros((3, 0, 2), dtype)
        tensors[f"{name}.scalar"] = np.ones((), dtype)
    for name, dtype in INTEGERS.items():
        limits = np.iinfo(dtype)
        tensors[name] = random.integers(limits.min, limits.max, LONG, np.dtype(dtype), True)
    for name, dtype in FLOATS.items():
        tensors[name] = random.normal(3, 20, LONG).astype(dtype)
        tensors[f"{name}.all_nan"] = np.full(5, np.nan, dtype)
        for label, special in {
            "nan": [np.nan],
            "inf": [np.inf, np.nan],
            "minus_inf": [-np.inf],
            "both_infs": [np.inf, -np.inf],
        }.items():
            values = tensors[name].copy()
            values[random.choice(LONG, len(special), replace=False)] = special
            tensors[f"{name}.{label}"] = values
    return tensors


def sample() -> dict[str, np.ndarray]:
    random = np.random.default_rng(1)
    return {
        "embedding": random.normal(0, 0.5, (16, 8)).astype(np.float32),
        "layer.bias": np.array([0.25, np.nan, -1.5, 2], np.float16),
        "layer.weight": random.normal(0, 0.1, (4, 8)).astype(ml_dtypes.bfloat16),
        "positions": np.arange(16, dtype=np.int64),
    }


def main(task: str, path: str) -> None:
    # NumPy warns when it adds infinities of both signs.
    warnings.simplefilter("ignore", RuntimeWarning)
    if task == "figures":
        print_figures(path)
    else:
        save_file({"awkward": awkward, "sample": sample}[task](), path)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2])
