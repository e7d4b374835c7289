import logging
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading

import fsspec
import plugdock
import pytest


def python(code, **kwargs):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **kwargs)


def test_it_has_the_first_party_plugins_and_loads_others(host, library):
    assert {"posix", "cloud", "cpu", "cuda", "logging"} == set(host.plugins())
    assert host.load(library("memfs")) == ["memfs"]
    assert {"file", "s3", "mem"} <= set(host.schemes())
    assert "cpu:0" in host.devices()
    with pytest.raises(FileNotFoundError, match="missing.so"):
        host.load("missing.so")
    with pytest.raises(OSError, match="ELF"):
        host.load(__file__)
    with pytest.raises(TypeError, match="list of paths"):
        plugdock.Host(plugins="one.so")


def test_options_come_from_the_call_the_environment_and_a_file(tmp_path, monkeypatch):
    for name in "abc":
        (tmp_path / name).mkdir()
        (tmp_path / name / "which").write_text(name)
    config = tmp_path / "config.toml"
    config.write_text(f'[mount.m]\nscheme = "file"\nroot = "{tmp_path}/a"')
    assert plugdock.Host(config=config).read("m://which") == b"a"
    monkeypatch.setenv("PLUGDOCK_CONFIG", str(config))
    monkeypatch.setenv("PLUGDOCK_M_ROOT", f"{tmp_path}/b")
    assert plugdock.Host().read("m://which") == b"b"
    assert plugdock.Host({"m.root": tmp_path / "c", "cpu.simd": False}).read("m://which") == b"c"
    assert "m" not in plugdock.Host(environment=False).schemes()
    with pytest.raises(ValueError, match="threads"):
        plugdock.Host({"cpu.thread": 1}).check_options()
    assert "hunter2" not in repr(plugdock.Host({"s3.secret_access_key": "hunter2"}))


def test_importing_it_imports_next_to_nothing():
    code = "import sys; before = {*sys.modules}; import plugdock; plugdock.Host().read('/dev/null')"
    added = python(code + "; print(*{*sys.modules} - before)", check=True).stdout.split()
    assert {name for name in added if "plugdock" not in name} <= {"atexit", "__future__"}


def test_logs_go_to_logging_at_the_level_of_the_moment(host, caplog, library):
    tensor = host.tensor([1.0], "logging")
    assert not caplog.records
    with caplog.at_level(logging.INFO, "plugdock"):
        abs(tensor)
    assert [(r.name, r.levelname) for r in caplog.records] == [("plugdock", "INFO")]
    assert "Abs(f64[1])" in caplog.text
    with caplog.at_level(logging.DEBUG, "plugdock"):
        host.load(library("memfs"))
    assert "loaded plugin memfs" in caplog.text


def test_log_lines_past_the_limit_are_counted_and_dropped(host, caplog, library):
    host.load(library("probe"))
    host.stat("probe://flood")
    assert len(caplog.messages) == 10_001
    assert caplog.messages[-2].endswith("line 9999")
    assert caplog.messages[-1].startswith("15000 log lines")


def test_a_warning_shows_in_a_program_that_never_set_up_logging(library):
    code = f"import plugdock; h = plugdock.Host(plugins=[{str(library('matmul'))!r}])"
    assert "lacks Neg" in python(code + "; -h.tensor([1.0], 'matmul', dtype='f32')").stderr


@pytest.mark.parametrize("call", ["read", "stat", "copy", "move"])
def test_other_threads_run_during_a_call_and_ctrl_c_ends_it(call, silent_server):
    url, asked = silent_server
    host = plugdock.Host({"http.timeout": "10m"})
    # This thread needs the GIL, while the call waits.
    threading.Thread(target=lambda: asked.wait() and os.kill(os.getpid(), signal.SIGINT)).start()
    arguments = (url, "target") if call in ("copy", "move") else (url,)
    with pytest.raises(KeyboardInterrupt):
        if call == "move":
            host.copy(*arguments, recursive=True)
        getattr(host, call)(*arguments)
    assert os.listdir() == []


def work(host, filesystem, queue):
    tensor = host.tensor([[2.0] * 600] * 600)
    queue.put((host.read("m://a"), filesystem.cat("a"), host.schemes(), (tensor @ tensor).shape))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_hosts_and_filesystems_work_in_a_child(method, tmp_path, library):
    host = plugdock.Host({"m.scheme": "file", "m.root": tmp_path})
    host.load(os.path.relpath(library("memfs")))
    host.write("m://a", b"text")
    filesystem = fsspec.filesystem("plugdock", scheme="m", host=host)
    context = multiprocessing.get_context(method)
    queue = context.Queue()
    work(host, filesystem, queue)
    expected = queue.get()
    os.chdir("/")
    child = context.Process(target=work, args=(host, filesystem, queue))
    child.start()
    assert queue.get(timeout=60) == expected and expected[:2] == (b"text", b"text")
    child.join()
    assert child.exitcode == 0


def test_a_process_has_one_copy_of_a_pickled_host(host):
    assert pickle.loads(pickle.dumps(host)) is host
    assert pickle.loads(pickle.dumps(plugdock.Host())) is not host


def test_the_command_is_in_the_package(tmp_path):
    (tmp_path / "a").write_text("text")

    def run(*words):
        command = [sys.executable, "-m", "plugdock", *words]
        return subprocess.run(command, text=True, capture_output=True)

    assert run("cp", "a", "b").returncode == 0 and run("cat", "b").stdout == "text"
    assert run("cat", "missing").returncode == 1 and run("cat").returncode == 2


def test_the_interpreter_exits_with_everything_open():
    code = """
import plugdock, threading
host = plugdock.Host()
host.write("a", b"old")
files = host.open("a"), host.open("a", "w"), host.open("log", "a")
files[1].write("new"), files[2].write("line")
host.device("logging").__enter__()
tensor = host.from_dlpack(host.tensor([1.0]).numpy())
def spin():
    while True:
        host.read("a"), tensor + tensor
threading.Thread(target=spin, daemon=True).start()
"""
    assert "Traceback" not in python(code, check=True, timeout=60).stderr
    assert open("a").read() == "old"
