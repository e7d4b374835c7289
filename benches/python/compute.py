"""Times NumPy and onnxruntime. For each line of input it does that work, and prints the seconds."""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

SIDE = 4096


def softmax(x: Any) -> Any:
    result = x - x.max(axis=-1, keepdims=True)
    np.exp(result, out=result)
    result /= result.sum(axis=-1, keepdims=True)
    return result


# Each gets two matrices of numbers from 0.5 to 1.5, a row, a column, a scalar and some bools.
ARRAY_WORK: dict[str, Callable[..., Any]] = {
    "add": lambda a, b, **_: a + b,
    "add-row": lambda a, row, **_: a + row,
    "mul-column": lambda a, column, **_: a * column,
    "mul-scalar": lambda a, scalar, **_: a * scalar,
    "div": lambda a, b, **_: a / b,
    "pow": lambda a, b, **_: a**b,
    "neg": lambda a, **_: -a,
    "abs": lambda a, **_: np.abs(a),
    "sqrt": lambda a, **_: np.sqrt(a),
    "exp": lambda a, **_: np.exp(a),
    "log": lambda a, **_: np.log(a),
    "tanh": lambda a, **_: np.tanh(a),
    "relu": lambda a, **_: np.maximum(a, 0),
    "sigmoid": lambda a, **_: 1 / (1 + np.exp(-a)),
    "less": lambda a, b, **_: a < b,
    "is-nan": lambda a, **_: np.isnan(a),
    "where": lambda a, b, flags, **_: np.where(flags, a, b),
    "cast-f16": lambda a, **_: a.astype(np.float16),
    "cast-i32": lambda a, **_: a.astype(np.int32),
    "transpose": lambda a, **_: np.ascontiguousarray(a.T),
    "sum": lambda a, **_: a.sum(),
    "sum-rows": lambda a, **_: a.sum(axis=1),
    "sum-columns": lambda a, **_: a.sum(axis=0),
    "mean": lambda a, **_: a.mean(),
    "max": lambda a, **_: a.max(),
    "max-rows": lambda a, **_: a.max(axis=1),
    "min-columns": lambda a, **_: a.min(axis=0),
    "argmax-rows": lambda a, **_: a.argmax(axis=1),
    "argmax-columns": lambda a, **_: a.argmax(axis=0),
    "softmax": lambda a, **_: softmax(a),
}


def array_work(name: str, dtype: str) -> Callable[[], Any]:
    rng = np.random.default_rng(0)
    a, b = ((rng.random((SIDE, SIDE), np.float32) + 0.5).astype(dtype) for _ in range(2))
    operands = {"row": b[0], "column": b[:, :1].copy(), "scalar": b[0, 0], "flags": a < b}
    return lambda: ARRAY_WORK[name](a=a, b=b, **operands)


def matmul(side: str) -> Callable[[], Any]:
    a, b = np.random.default_rng(0).random((2, int(side), int(side)), np.float32)
    return lambda: a @ b


def minilm(sentences: str, tokens: str, threads: str) -> Callable[[], Any]:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(threads)
    session = onnxruntime.InferenceSession(sys.argv[1], options, ["CPUExecutionProvider"])
    ids = 1000 + np.arange(int(sentences) * int(tokens)).reshape(int(sentences), -1)
    feeds = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    return lambda: session.run(None, feeds)


def main() -> None:
    kinds: dict[str, Callable[..., Any]] = {"array": array_work, "matmul": matmul, "minilm": minilm}
    last, work = None, None
    for line in sys.stdin:
        repeats, kind, *arguments = line.split()
        if work is None or line != last:
            last, work = line, kinds[kind](*arguments)
        work()
        start = time.perf_counter()
        for _ in range(int(repeats)):
            work()
        print((time.perf_counter() - start) / int(repeats), flush=True)


if __name__ == "__main__":
    main()
