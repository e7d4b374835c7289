"""The process outlives its own exit, signal handlers and a lack of threads."""

import os
import subprocess
import sys

import numpy as np
import pytest


def python(code, **variables):
    command, environment = [sys.executable, "-c", code], os.environ | variables
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=100)
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout


@pytest.mark.parametrize(
    "work",
    [
        "logged + logged",
        "host.from_dlpack(numpy.ones(4))",
        "host.stat(pathlib.Path('.'))",
        "numpy.asarray(logged)",
    ],
)
def test_python_exits_while_daemon_threads_are_inside(work):
    code = f"""
import logging, os, pathlib, threading, time, numpy, plugdock
logging.basicConfig(level=logging.DEBUG, filename=os.devnull)
host = plugdock.Host()
logged = host.tensor([1.0], "logging")
def spin():
    while True:
        {work}
for _ in range(4):
    threading.Thread(target=spin, daemon=True).start()
time.sleep(0.1)
"""
    for _ in range(3):
        python(code)


def test_a_signal_handler_can_use_the_plugin_whose_worker_is_being_started():
    code = """
import plugdock, plugdock._host as start, signal
# The worker takes its time, and signals the host meanwhile.
start.COMMAND[:0] = ["sh", "-c", 'mkdir once && kill -USR1 $PPID && sleep 2; exec "$@"', "sh"]
signal.signal(signal.SIGUSR1, lambda *_: print(host.stat(".").kind))
host = plugdock.Host(isolate=["posix"])
print(host.stat(".").kind)
"""
    assert python(code) == "directory\n" * 2


def test_files_and_tensors_need_no_second_thread():
    code = """
import os, plugdock
host = plugdock.Host()
os.mkdir("tree")
host.write("tree/data", bytes([1]) * (9 << 20))
host.copy("tree", "copy", recursive=True)
print(bytes(host.load_tensor("copy/data", "uint8", [9 << 20]).numpy()).count(1))
"""
    limits = {"LD_PRELOAD": os.environ["PLUGDOCK_TEST_FAULTS"], "FAULT_THREADS": "1"}
    assert python(code, OPENBLAS_NUM_THREADS="1", **limits) == f"{9 << 20}\n"


@pytest.mark.parametrize("size", [1, 3, 100, 5000])
def test_a_copy_for_dlpack_has_the_alignment_that_it_asks_for(host, size):
    copies = [np.from_dlpack(host.tensor([1.0] * size), copy=True) for _ in range(8)]
    assert all(copy.ctypes.data % 256 == 0 and copy.sum() == size for copy in copies)


def test_ctrl_c_does_not_wait_for_parallel_reads_from_a_frozen_server():
    code = """
import os, signal, socket, threading, plugdock.fsspec
server = socket.create_server(("127.0.0.1", 0))
def freeze():
    global held
    held = [server.accept() for _ in range(3)]
    os.kill(os.getpid(), signal.SIGINT)
threading.Thread(target=freeze).start()
fs = plugdock.fsspec.PlugdockFileSystem("http", timeout="1h")
try:
    fs.cat_ranges([f"127.0.0.1:{server.getsockname()[1]}/{name}" for name in "abc"], 0, 9)
except KeyboardInterrupt:
    print("interrupted")
"""
    assert python(code) == "interrupted\n"
