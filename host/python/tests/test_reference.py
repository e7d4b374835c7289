"""Gradients and training against TensorFlow's. It is imported late, to spare the other tests."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import plugdock
import pytest
import safetensors.numpy

EXAMPLE = Path(__file__).parents[3] / "examples/digits.py"
LABELS = np.array([2, 0, 1, 1])


@pytest.fixture
def tf():
    import tensorflow

    return tensorflow


def gemm(a_is_turned, b_is_turned):
    return (
        [(3, 2) if a_is_turned else (2, 3), (4, 3) if b_is_turned else (3, 4), (4,)],
        lambda host, *inputs: host.op(
            "Gemm", *inputs, alpha=0.5, beta=-2.0, transA=a_is_turned, transB=b_is_turned
        ),
        lambda tf, a, b, c: 0.5 * tf.matmul(a, b, a_is_turned, b_is_turned) - 2 * c,
    )


def alike(shapes, formula):
    return shapes, lambda _, *inputs: formula(*inputs), lambda _, *inputs: formula(*inputs)


# The shapes, our function and theirs.
ANY_NUMBERS = [
    alike([(2, 1), (3,)], lambda a, b: -(a * b - a / b + b)),
    alike([(2, 3), (3, 4)], lambda a, b: a @ b),
    alike([(2, 1, 2, 3), (5, 3, 4)], lambda a, b: a @ b),
    alike([(5, 2, 3), (3, 4)], lambda a, b: a @ b),
    *(gemm(a, b) for a in (False, True) for b in (False, True)),
    ([(3,)], lambda host, x: host.op("Conj", x) * x * x, lambda tf, x: tf.math.conj(x) * x * x),
    (
        [(2, 3)],
        lambda host, x: host.op("ReduceSum", x, axes=[1], keepdims=0),
        lambda tf, x: tf.reduce_sum(x, 1),
    ),
    (
        [(7,)],
        lambda host, x: host.op("Slice", x, starts=[5], ends=[0], steps=[-2]),
        lambda _, x: x[5:0:-2],
    ),
    (
        [(2, 3)],
        lambda host, x: host.op("Gather", x, host.tensor(LABELS), axis=1),
        lambda tf, x: tf.gather(x, LABELS, axis=1),
    ),
]
REAL_NUMBERS = [
    alike([(3,), (3,)], lambda a, b: abs(a) ** b),
    ([(2, 3)], lambda host, x: host.op("Softmax", x), lambda tf, x: tf.nn.softmax(x)),
    ([(5,)], lambda host, x: host.op("Gelu", x), lambda tf, x: tf.nn.gelu(x)),
    (
        [(2, 3)],
        lambda host, x: host.op("ReduceMax", x),
        lambda tf, x: tf.reduce_max(x, keepdims=True),
    ),
    (
        [(4, 3)],
        lambda host, x: host.op(
            "SoftmaxCrossEntropyLoss", x, host.tensor(LABELS), reduction="none"
        )[0],
        lambda tf, x: tf.nn.sparse_softmax_cross_entropy_with_logits(LABELS, x),
    ),
]


@pytest.mark.parametrize(
    ("dtype", "case"),
    [("complex64", case) for case in ANY_NUMBERS]
    + [("float64", case) for case in ANY_NUMBERS + REAL_NUMBERS],
)
def test_a_gradient_is_tensorflows(host, tf, dtype, case):
    shapes, ours, theirs = case
    random = np.random.default_rng(0)

    def sample(shape):
        real, imaginary = random.normal(size=(2, *shape))
        return (real + 1j * imaginary if dtype == "complex64" else real).astype(dtype)

    arrays = [sample(shape) for shape in shapes]
    xs, their_xs = [host.tensor(a) for a in arrays], [tf.constant(a) for a in arrays]
    with plugdock.GradientTape() as tape, tf.GradientTape() as their_tape:
        tape.watch(xs)
        their_tape.watch(their_xs)
        y, their_y = ours(host, *xs), theirs(tf, *their_xs)
    seed = sample(y.shape)
    expected = their_tape.gradient(their_y, their_xs, tf.constant(seed))
    tolerance = 1e-4 if dtype == "complex64" else 1e-7
    for found, wanted in zip(tape.gradient(y, xs, seeds=host.tensor(seed)), expected, strict=True):
        np.testing.assert_allclose(
            found.numpy(), tf.convert_to_tensor(wanted), tolerance, tolerance
        )


def test_the_example_learns_the_digits_with_tensorflows_losses(tf):
    command = [sys.executable, EXAMPLE, "--json", "out.safetensors"]
    report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    example = runpy.run_path(str(EXAMPLE))
    (images, labels), size = example["digits"](), example["TRAINING_SIZE"]

    def scores(weights, images):
        hidden = tf.nn.relu(images @ weights["hidden.weight"] + weights["hidden.bias"])
        return hidden @ weights["output.weight"] + weights["output.bias"]

    weights = {name: tf.Variable(array) for name, array in example["first_weights"]().items()}
    for index, found in enumerate(report["losses"][:100]):
        batch = np.arange(64) + index * 64 % size
        with tf.GradientTape() as tape:
            logits = scores(weights, tf.constant(images[batch]))
            loss = tf.reduce_mean(
                tf.nn.sparse_softmax_cross_entropy_with_logits(labels[batch], logits)
            )
        assert abs(found - float(loss)) < 1e-4, index
        for name, gradient in tape.gradient(loss, weights).items():
            weights[name].assign_sub(example["RATE"] * gradient)

    saved = safetensors.numpy.load_file("out.safetensors")
    accuracy = (scores(saved, images[size:]).numpy().argmax(1) == labels[size:]).mean()
    assert (len(report["losses"]), report["accuracy"]) == (1000, accuracy)
    assert accuracy >= 0.95
