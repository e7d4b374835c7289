"""registered_provider.py LIBRARY DEVICE: runs a small model as a program in any language would."""

import sys

import numpy as np
import onnx.parser
import onnxruntime

MODEL = """<ir_version: 10, opset_import: ["": 18]>
g (float[1, 1, 3] x) => (float[1, 1, 2] y) <float[1, 1, 2] w = {1, 10}> {
    a = Conv(x, w)
    y = Neg(a)
}"""


def main(library: str, device: str) -> None:
    onnxruntime.disable_telemetry_events()
    onnxruntime.register_execution_provider_library("ours", library)
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    ours = [found for found in onnxruntime.get_ep_devices() if found.ep_name == "plugdock"]
    options.add_provider_for_devices(ours, {"device": device})
    model = onnx.parser.parse_model(MODEL).SerializeToString()
    session = onnxruntime.InferenceSession(model, options)
    print(session.run(None, {"x": np.array([[[1, 2, 3]]], np.float32)})[0].ravel().tolist())


if __name__ == "__main__":
    main(*sys.argv[1:])
