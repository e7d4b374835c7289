"""Downloads all-MiniLM-L6-v2's weights (Apache-2.0, by sentence-transformers) into a directory."""

import os
import sys


def main(directory: str) -> None:
    # The client reads these when it is imported.
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ["HF_HUB_DISABLE_IMPLICIT_TOKEN"] = "1"
    from huggingface_hub import hf_hub_download

    hf_hub_download(
        "sentence-transformers/all-MiniLM-L6-v2", "model.safetensors", local_dir=directory
    )


if __name__ == "__main__":
    main(sys.argv[1])
