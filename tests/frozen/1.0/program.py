"""Goes through the Python API of 1.0, in the current directory. It is given the frozen plugin."""

import pathlib
import pickle
import sys

import fsspec
import numpy
import plugdock
import plugdock.fsspec

host = plugdock.Host({"frozen.block": "1MiB"}, plugins=[sys.argv[1]], environment=False)
host.check_options()
assert host.plugins()["frozen"] == "1.0.0" and "frozen" in host.schemes() and plugdock.__version__
assert host.load(sys.argv[1]) == ["frozen"] and host.counters("frozen://")["block"] == 1 << 20
assert {"write", "append", "directories"} <= host.capabilities("frozen://")

host.mkdir("frozen://a/b", parents=True)
with host.open("frozen://a/file", "w", encoding="utf-8") as file:
    file.write("hello")
with host.open(pathlib.Path("a/file"), "ab") as file:
    file.write(b" world")
assert host.read("a/file") == b"hello world"
assert host.read_ranges("a/file", [(0, 5), (6, 9)]) == [b"hello", b"world"]
host.symlink("file", "a/link")
entry = host.stat("a/link", follow_links=True)
assert isinstance(entry, plugdock.Entry) and (entry.kind, entry.size) == ("file", 11)
assert entry.modified and entry.mode and entry.version and host.readlink("a/link") == "file"
host.copy("a", "tree", recursive=True)
host.move("tree", "moved")
host.rename("moved/file", "moved/other", replace=False)
assert [entry.name for entry in host.ls("moved")] == ["b", "link", "other"]
assert len(host.walk("a")) == 3 and [entry.uri for entry in host.glob("m*/o*")] == ["moved/other"]
host.rmdir("moved/b")
host.remove("moved", recursive=True)
host.flush_caches("a")
assert not host.exists("moved")
try:
    host.read("moved")
    raise AssertionError("it is gone")
except FileNotFoundError as error:
    assert error.code == "NotFound"

assert pickle.loads(pickle.dumps(host)).read("frozen://a/file") == b"hello world"
assert plugdock.Host(isolate=["posix"], environment=False).read("a/file") == b"hello world"
plugdock.fsspec.register("frozen", host)
assert fsspec.filesystem("frozen").cat("a/file") == b"hello world"
assert fsspec.filesystem("plugdock", scheme="file").size("a/file") == 11

a = host.tensor([[1, 2], [3, 4]], dtype="f32")
assert (a.dtype, a.shape, a.device.name) == ("f32", (2, 2), "cpu:0") and "cpu:0" in host.devices()
assert (a @ a - a * 2 + a / a + abs(-a) ** 2).tolist() == [[7, 11], [19, 31]]
assert (a > 2).numpy().tolist() == [[False, False], [True, True]]
with host.device("frozen_chip") as chip:
    twice = host.op("Add", a, a)
chip.wait()
assert twice.device == chip and chip.description and chip.counters() == {"ordinal": 0}
assert chip.memory_stats()["in_use"] >= 32 and twice.to("cpu").tolist() == [[2, 4], [6, 8]]
assert host.op("ReduceSum", a, device="cpu", attributes={"keepdims": False}).item() == 10
array = numpy.arange(4.0)
assert numpy.shares_memory(numpy.from_dlpack(host.from_dlpack(array)), array)
host.write("values", array)
assert host.load_tensor("values", "f64", [3], offset=8, device="cpu").tolist() == [1, 2, 3]

plugdock.register_gradient("frozen.Same", lambda op: op.gradients)
with plugdock.GradientTape() as tape:
    tape.watch(twice)
    same = host.op("frozen.Same", twice)
assert tape.gradient(same, twice, seeds=twice).tolist() == twice.tolist()

graph = plugdock.Graph(host)
x = graph.scoped("model").on("cpu").placeholder("f64", [], name="x")
end = graph.constant(host.tensor(20.0), name="end")
(last,) = graph.while_loop([x], lambda _, x: x < end, lambda body, x: body.op("Add", x, x), limit=9)
plan = graph.prepare([graph.find("model/x")], [last, *graph.add_gradients(last, x, prefix="back")])
assert isinstance(plan, plugdock.Plan) and isinstance(last, plugdock.Value) and len(graph) > 3
assert [result.item() for result in plan.run(host.tensor(3.0))] == [24, 8]
