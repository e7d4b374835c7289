"""Makes a safetensors file of 350 MB, or loads it and writes the seconds that took to `time`."""

import sys
import time
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

SHAPES = {"attention": (768, 3072), "up": (3072, 768), "down": (768, 3072), "bias": (3072,)}


def make(path: str) -> None:
    random = np.random.default_rng(0)
    shapes = {
        f"layer.{index}.{name}": shape for index in range(12) for name, shape in SHAPES.items()
    }
    shapes["embedding"] = (3200, 768)
    save_file({name: random.random(shape, np.float32) for name, shape in shapes.items()}, path)


def load(path: str) -> None:
    start = time.perf_counter()
    tensors = load_file(path)
    Path("time").write_text(str(time.perf_counter() - start))
    assert len(tensors) == 49


if __name__ == "__main__":
    {"make": make, "load": load}[sys.argv[1]](sys.argv[2])
