"""`cargo xtask test onnxruntime::` runs these, with the package and the model set up."""

import os
from pathlib import Path

import onnxruntime
import plugdock
import plugdock.onnxruntime
import pytest

onnxruntime.disable_telemetry_events()
onnxruntime.set_default_logger_severity(4)


@pytest.fixture(scope="session")
def host():
    host = plugdock.Host()
    for name in ["matmul", "pair"]:
        host.load(Path(os.environ["PLUGDOCK_TEST_LIBRARIES"]) / f"libplugdock_{name}_plugin.so")
    return host


@pytest.fixture(scope="session")
def session(host):
    """With `alone`, ONNX Runtime may run no node itself. With no device, it runs them all."""

    def make(model, device=None, alone=False, host=host):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        if device is None:
            return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        options.add_session_config_entry("session.disable_cpu_ep_fallback", str(int(alone)))
        plugdock.onnxruntime.add_device(options, device, host=host)
        made = onnxruntime.InferenceSession(model, options)
        assert made.get_providers()[0] == "plugdock"
        return made

    return make
