"""Trains a small network on scikit-learn's digits, on any device, and saves it to any URI.

It needs scikit-learn and safetensors.
"""

import argparse
import json
import logging
from typing import Any

import numpy as np
import plugdock
import safetensors.numpy

BATCH, RATE, TRAINING_SIZE = 64, 0.3, 1408
Weights = dict[str, plugdock.Tensor]


def digits() -> tuple[Any, Any]:
    """The images and their labels, shuffled. Those after `TRAINING_SIZE` are held out."""
    from sklearn.datasets import load_digits

    images, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(labels))
    return (images[order] / 16).astype("float32"), labels[order].astype("int64")


def first_weights() -> dict[str, Any]:
    random, weights = np.random.default_rng(1), {}
    for layer, size in [("hidden", 64), ("output", 10)]:
        weights[f"{layer}.weight"] = random.normal(0, (2 / 64) ** 0.5, (64, size)).astype("float32")
        weights[f"{layer}.bias"] = np.zeros(size, "float32")
    return weights


def scores(host: plugdock.Host, weights: Weights, images: plugdock.Tensor) -> Any:
    hidden = host.op(
        "Relu", host.op("Gemm", images, weights["hidden.weight"], weights["hidden.bias"])
    )
    return host.op("Gemm", hidden, weights["output.weight"], weights["output.bias"])


def step(
    host: plugdock.Host, weights: Weights, images: plugdock.Tensor, labels: plugdock.Tensor
) -> tuple[Weights, plugdock.Tensor]:
    """One step of gradient descent. It gives the new weights, and the loss of the old ones."""
    sources = list(weights.values())
    with plugdock.GradientTape() as tape:
        tape.watch(sources)
        loss, _ = host.op("SoftmaxCrossEntropyLoss", scores(host, weights, images), labels)
    gradients: list[Any] = tape.gradient(loss, sources)
    updated = zip(weights, sources, gradients, strict=True)
    return {name: weight - RATE * gradient for name, weight, gradient in updated}, loss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", help="the URI of the safetensors file to write")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument(
        "-o", action="append", default=[], metavar="NAME.KEY=VALUE", help="set an option"
    )
    parser.add_argument("--json", action="store_true", help="print every step's loss too")
    arguments = parser.parse_args()
    logging.basicConfig()

    host = plugdock.Host(dict(option.partition("=")[::2] for option in arguments.o))
    (images, labels), losses = digits(), []
    with host.device(arguments.device):
        weights = {name: host.tensor(array) for name, array in first_weights().items()}
        for index in range(arguments.steps):
            start = index * BATCH % TRAINING_SIZE
            batch = (host.tensor(array[start : start + BATCH]) for array in (images, labels))
            weights, loss = step(host, weights, *batch)
            losses.append(float(loss))
        guesses = scores(host, weights, host.tensor(images[TRAINING_SIZE:]))
    accuracy = float((guesses.numpy().argmax(1) == labels[TRAINING_SIZE:]).mean())

    # The file is replaced atomically, so an earlier checkpoint outlives a crash.
    arrays = {name: weight.numpy() for name, weight in weights.items()}
    host.write(arguments.checkpoint, safetensors.numpy.save(arrays))
    report = {"accuracy": accuracy, "device": weights["output.bias"].device.name, "losses": losses}
    print(json.dumps(report) if arguments.json else f"held-out accuracy: {accuracy:.1%}")


if __name__ == "__main__":
    main()
