"""Downloads all-MiniLM-L6-v2 (Apache-2.0, by sentence-transformers) into a directory.

The ONNX export of it, by Xenova, is what our results and our speed are compared with.
"""

import os
import sys

FILES = [
    ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    ("sentence-transformers/all-MiniLM-L6-v2", "tokenizer.json"),
    ("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors"),
    ("sentence-transformers/all-MiniLM-L6-v2", "config.json"),
    # Last, so that its presence shows that the download is complete.
    ("sentence-transformers/all-MiniLM-L6-v2", "vocab.txt"),
]


def main(directory: str) -> None:
    # The client reads these when it is imported.
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ["HF_HUB_DISABLE_IMPLICIT_TOKEN"] = "1"
    from huggingface_hub import hf_hub_download

    for repository, name in FILES:
        hf_hub_download(repository, name, local_dir=directory)


if __name__ == "__main__":
    main(sys.argv[1])
