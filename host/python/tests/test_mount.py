import contextlib
import mmap
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import plugdock
import pytest


@pytest.fixture(autouse=True)
def directories(in_own_directory):
    os.mkdir("back")
    os.mkdir("m")


@pytest.fixture(params=["back", "mem://"])
def root(request, host, library):
    host.load(library("memfs"))
    return request.param


def below(root, name):
    return root + name if root.endswith("/") else f"{root}/{name}"


def is_mounted():
    return f" {os.path.abspath('m')} fuse" in Path("/proc/self/mounts").read_text()


def run(program):
    return subprocess.run(
        [sys.executable, "-c", f"import os, plugdock\n{program}"], capture_output=True, timeout=60
    )


def test_the_mounting_process_uses_the_files(host, root):
    host.write(below(root, "old"), b"text")
    with host.mount(root, "m") as directory:

        def work(index):
            (directory / str(index)).write_bytes(bytes([index]) * 300_000)
            with open(directory / str(index), "rb") as file:
                return mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)[-1]

        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(work, range(16))) == list(range(16))
        assert subprocess.check_output(["cat", "old"], cwd=directory) == b"text"
        assert host.read(directory / "old") == b"text"
    assert not is_mounted()
    assert host.read(below(root, "7")) == b"\7" * 300_000


def test_a_shared_mapping_is_written(host):
    host.write("back/a", b"0123")
    with (
        host.mount("back", "m"),
        open("m/a", "r+b") as file,
        mmap.mmap(file.fileno(), 0) as mapped,
    ):
        mapped[1:3] = b"xy"
    assert host.read("back/a") == b"0xy3"


def test_an_exception_unmounts_and_an_open_file_keeps_its_bytes(host, root):
    with pytest.raises(KeyError), host.mount(root, "m"):
        file = os.open("m/a", os.O_CREAT | os.O_WRONLY)
        os.write(file, b"text")
        raise KeyError
    assert not is_mounted()
    assert host.read(below(root, "a")) == b"text"
    with contextlib.suppress(OSError):
        os.close(file)


def test_a_forked_child_leaves_the_mount_to_its_parent(host, root):
    mount = host.mount(root, "m")
    if (child := os.fork()) == 0:
        mount.unmount()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    Path("m/a").write_text("text")
    mount.unmount()
    mount.unmount()
    assert host.read(below(root, "a")) == b"text"


def test_the_keywords_and_the_hosts_options_count():
    host = plugdock.Host({"inner.scheme": "file", "inner.root": os.path.abspath("back")})
    host.write("back/a", b"text")
    with host.mount("inner://", Path("m"), read_only=True, cache_time=0):
        assert os.listdir("m") == ["a"]
        host.remove("back/a")
        assert os.listdir("m") == []
        with pytest.raises(OSError, match="Read-only"):
            Path("m/b").touch()


def test_a_failure_has_the_usual_exception(host, capfd):
    with pytest.raises(FileNotFoundError, match="nothing"):
        host.mount("nothing", "m")
    with pytest.raises(FileNotFoundError, match="nowhere"):
        host.mount("back", "nowhere")
    with pytest.raises(ValueError, match="seconds"):
        host.mount("back", "m", timeout=-1)
    with pytest.raises(ValueError, match="0o777"):
        host.mount("back", "m", file_mode=755)
    with pytest.raises(TypeError, match="integer"):
        host.mount("back", "m", staging_size=1e9)
    assert not is_mounted() and capfd.readouterr().err == ""


@pytest.mark.parametrize("end", ["", "os.kill(os.getpid(), 9)"])
def test_the_mount_ends_with_its_program(end):
    done = run(
        f"plugdock.Host().mount('back', 'm'); file = open('m/a', 'wb', 0); file.write(b'1'); {end}"
    )
    assert done.returncode == (-signal.SIGKILL if end else 0) and b"Traceback" not in done.stderr
    for _ in range(600):
        time.sleep(0.05 * is_mounted())
    assert not is_mounted() and Path("back/a").read_text() == "1"


def test_a_program_that_serves_its_own_open_files_can_be_killed(library):
    program = f"""host = plugdock.Host(); host.load({str(library("memfs"))!r})
host.mount('mem://', 'm'); file = open('m/a', 'wb', 0); file.write(b'1'); os.kill(os.getpid(), 9)"""
    assert run(program).returncode == -signal.SIGKILL
    # That left a dead mount, which the next one replaces.
    with plugdock.Host().mount("back", "m"):
        assert os.listdir("m") == []
    assert not is_mounted()
