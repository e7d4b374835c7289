"""embeddings.py MODEL TEXT...: each text's tokens and onnxruntime's embedding, as JSON."""

import json
import sys

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

MAX_TOKENS = 256


def main(directory: str, texts: list[str]) -> None:
    with open(f"{directory}/tokenizer.json", encoding="utf-8") as file:
        settings = json.load(file)
    settings["padding"] = None
    settings["truncation"]["max_length"] = MAX_TOKENS
    tokenizer = Tokenizer.from_str(json.dumps(settings))
    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(
        f"{directory}/onnx/model.onnx", providers=["CPUExecutionProvider"]
    )
    results = {}
    for text in texts:
        ids = np.array([tokenizer.encode(text).ids], np.int64)
        feeds = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        mean = session.run(None, feeds)[0][0].mean(axis=0)
        results[text] = {
            "tokens": ids[0].tolist(),
            "embedding": (mean / np.linalg.norm(mean)).tolist(),
        }
    json.dump(results, sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
