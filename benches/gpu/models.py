"""Whole models through the ONNX Runtime provider on cuda:0, checked and timed beside PyTorch.

The architectures are real and the weights are random, so that nothing is downloaded. It prints a
row of a Markdown table as each ends, and fails if a result differs from PyTorch's.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

# The client reads this when it is imported.
os.environ["HF_HUB_OFFLINE"] = "1"

import torch  # First, since conda's build needs a newer libstdc++ than ONNX Runtime would load.

# isort: split
import onnxruntime
import transformers
from compare import HEADER, HERE, row

# A share of the largest element.
TOLERANCE = 1e-3
ENCODER = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
# Each model's kind, the shape of its input, and both again for a rehearsal.
MODELS: dict[str, tuple[str, list[int], dict[str, Any], list[int]]] = {
    "BERT": ("bert", [32, 128], {**ENCODER, "intermediate_size": 32, "vocab_size": 64}, [2, 4]),
    "GPT-2": ("gpt2", [4, 256], {**ENCODER, "vocab_size": 64}, [1, 4]),
    "ViT": ("vit", [8, 3, 224, 224], {**ENCODER, "image_size": 32}, [1, 3, 32, 32]),
    "ResNet-50": (
        "resnet",
        [8, 3, 224, 224],
        {"embedding_size": 8, "hidden_sizes": [16, 32], "depths": [1, 1]},
        [1, 3, 32, 32],
    ),
}


class FirstOutput(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, given: Any) -> Any:
        return self.model(given)[0]


def on_plugdock(model: Any, given: Any) -> Callable[[], Any]:
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    ours = [found for found in onnxruntime.get_ep_devices() if found.ep_name == "plugdock"]
    options.add_provider_for_devices(ours, {"device": "cuda:0"})
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "model.onnx")
        torch.onnx.export(model, (given,), path, external_data=False, verbose=False)
        session = onnxruntime.InferenceSession(path, options)
    return lambda: session.run(None, {"given": given.numpy()})[0]


def seconds(work: Callable[[], Any], repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    return (time.perf_counter() - start) / repeats


def agrees(name: str, is_rehearsal: bool) -> bool:
    """Both sides take the input from host memory, and bring the result back to it."""
    kind, shape, tiny, tiny_shape = MODELS[name]
    settings, shape, device, repeats = (
        (tiny, tiny_shape, "cpu", 1) if is_rehearsal else ({}, shape, "cuda:0", 5)
    )
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, use_cache=False, **settings)
    model = FirstOutput(transformers.AutoModel.from_config(config)).eval()
    given = torch.randint(config.vocab_size, shape) if len(shape) == 2 else torch.randn(shape)
    ours = on_plugdock(model, given)
    model.to(device)

    def theirs() -> Any:
        return model(given.to(device)).cpu().numpy()

    expected = theirs()
    error = float(abs(ours() - expected).max() / abs(expected).max())
    work = f"{name} on {shape}, off by {error:.0e}"
    row(work, lambda: seconds(ours, repeats), "PyTorch", lambda: seconds(theirs, repeats))
    return error <= TOLERANCE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearsal", action="store_true", help="tiny models, PyTorch on the CPU")
    is_rehearsal = parser.parse_args().rehearsal
    onnxruntime.disable_telemetry_events()
    library = HERE / "lib/libplugdock_for_onnxruntime.so"
    onnxruntime.register_execution_provider_library("plugdock", str(library))
    torch.set_grad_enabled(False)
    # plugdock multiplies f32 in f32.
    torch.backends.cudnn.allow_tf32 = False
    print(HEADER)
    if wrong := [name for name in MODELS if not agrees(name, is_rehearsal)]:
        sys.exit(f"these differ from PyTorch by more than {TOLERANCE}: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
