"""Goes through what 1.1 has added to the Python API, in the current directory.

It is given the frozen plugin, and then `mount` if the machine has FUSE.
"""

import json
import pathlib
import sys

import numpy
import onnx
import onnxruntime
import plugdock
import plugdock.fsspec
import plugdock.onnxruntime
import plugdock.safetensors
import plugdock.schemes

onnxruntime.disable_telemetry_events()
host = plugdock.Host(plugins=[sys.argv[1]], environment=False, sandbox=False, lock=None)
host.mkdir("s")
host.write_many({"s/a": b"one", "s/b.log": b"two"})
assert host.read_many(["s/a", "s/b.log"]) == [b"one", b"two"]
owner = {"meta-owner": "ann"}
host.copy("s", "kept://t", recursive=True, follow_links=True, resume=False, properties=owner)
assert host.properties("kept://t/a") == owner
host.copy_many([("s/a", "kept://t/b.log"), ("s/a", "kept://t/extra")], skip_existing=True)
host.write("kept://t/a", b"uno")
report = host.sync(
    "s",
    "kept://t",
    compare="checksum",
    delete=True,
    max_delete=1,
    dry_run=False,
    follow_links=False,
    include=["*"],
    exclude=["*.log"],
)
assert (report.copied, report.deleted, report.bytes, report.unchanged) == (["a"], ["extra"], 3, 0)
usage = host.du("kept://t")
assert (usage.bytes, usage.files, usage.directories) == (6, 2, 0)

files = plugdock.fsspec.PlugdockFileSystem(scheme="kept", host=host)
assert files.du("t") == 6 and files.metadata("t/b.log") == {"owner": "ann"}
assert plugdock.schemes.file().cat("s/a") == b"one"

header = json.dumps({"w": {"dtype": "U8", "shape": [2, 3], "data_offsets": [0, 6]}}).encode()
host.write("m.safetensors", len(header).to_bytes(8, "little") + header + b"abcdef")
load = plugdock.safetensors.load
assert load("m.safetensors", names=["w"], mmap=True, host=host)["w"].tobytes() == b"abcdef"
part = load("m.safetensors", framework=None, device="cpu", slices={"w": slice(1, 2)}, host=host)
assert part["w"].tolist() == [list(b"def")]

model = onnx.parser.parse_model("""
    <ir_version: 9, opset_import: ["" : 17]>
    twice (float[2] x) => (float[2] y) { y = Add(x, x) }
""").SerializeToString()
options, inputs = onnxruntime.SessionOptions(), {"x": numpy.array([1, 2], "float32")}
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
plugdock.onnxruntime.add_device(options, "kept_chip", host=host)
assert onnxruntime.InferenceSession(model, options).run(None, inputs)[0].tolist() == [2, 4]
told = plugdock.onnxruntime.explain(model, "kept_chip", inputs, host=host, tolerance=1e-3)
assert [node[1:] for node in told.nodes] == [("Add", None)]
assert told.first_difference is None and told.seconds is not None

if sys.argv[2:] == ["mount"]:
    pathlib.Path("m").mkdir()
    with host.mount(
        "s", "m", read_only=True, cache_time=1.0, timeout=30.0, staging_dir=".", file_mode=0o644
    ) as place:
        assert (place / "a").read_bytes() == b"one"
    host.mount("s", "m", allow_other=False, staging_size=1 << 20).unmount()
