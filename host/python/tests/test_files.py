import array
import errno
import gc
import io
import os
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest


def test_files_are_real_io_objects(host):
    kinds = {
        ("w", -1): io.TextIOWrapper,
        ("wb", -1): io.BufferedWriter,
        ("ab", 0): io.RawIOBase,
        ("rt", -1): io.TextIOWrapper,
        ("br", -1): io.BufferedReader,
        ("rb", 0): io.RawIOBase,
    }
    for (mode, buffering), kind in kinds.items():
        with host.open("a", mode, buffering) as file:
            assert isinstance(file, kind) and file.name == "a"
        assert file.closed
        with pytest.raises(ValueError):
            file.read(1) if "r" in mode else file.write(b"" if "b" in mode else "")


@pytest.mark.parametrize("buffering", [0, 7, -1])
def test_reading_and_seeking_agree_with_the_built_in_open(host, buffering):
    rng = random.Random(0)
    Path("a").write_bytes(rng.randbytes(200_000))
    with host.open("a", "rb", buffering) as ours, open("a", "rb", buffering) as theirs:
        for _ in range(300):
            name, *arguments = rng.choice(
                [
                    ("read", rng.choice([0, 1, 5000, 70_000, -1])),
                    ("readline",),
                    ("tell",),
                    ("seek", rng.randrange(250_000)),
                    ("seek", rng.randrange(100), io.SEEK_CUR),
                    ("seek", -rng.randrange(200_000), io.SEEK_END),
                ]
            )
            assert getattr(ours, name)(*arguments) == getattr(theirs, name)(*arguments)
        buffers = [array.array("i", [0] * 10) for _ in range(2)]
        assert ours.seek(3) == theirs.seek(3)
        assert ours.readinto(buffers[0]) == theirs.readinto(buffers[1]) == 40
        assert buffers[0] == buffers[1]
        with pytest.raises(OSError):
            ours.seek(-1)


def test_text_and_appending(host):
    with host.open("a", "w", newline="\r\n") as file:
        print("naïve", file=file)
    with host.open("a", "a") as file:
        file.write("two\n")
        file.flush()
        assert host.read("a") == "naïve\r\ntwo\n".encode() and file.tell() == 12
    assert list(host.open("a")) == ["naïve\n", "two\n"]
    assert host.read_ranges("a", [(0, 2), (9, 9), (99, 1)]) == [b"na", b"wo\n", b""]
    for mode in "wa":
        with host.open("wide", mode, encoding="utf-16") as file:
            file.write(mode)
    assert host.read("wide") == "wa".encode("utf-16")
    assert host.read("/proc/self/status").startswith(b"Name:")


@pytest.mark.parametrize("mode, buffering", [("w", -1), ("wb", -1), ("wb", 0), ("x", 1)])
def test_a_block_that_raises_commits_nothing(host, mode, buffering):
    host.write("a", b"old")
    with pytest.raises(ZeroDivisionError):
        with host.open("b" if mode == "x" else "a", mode, buffering) as file:
            file.write((b"new\n" if "b" in mode else "new\n") * 100_000)
            file.flush()
            assert host.read("a") == b"old"
            raise ZeroDivisionError
    file.close()
    assert file.closed and host.read("a") == b"old" and os.listdir() == ["a"]


def test_a_file_that_is_never_closed_is_discarded_with_a_warning(host):
    host.write("a", b"old")
    with pytest.warns(RuntimeWarning, match="'a' was never closed") as warnings:
        host.open("a", "w").write("new")
        host.open("log", "a").write("kept")
        gc.collect()
    assert (len(warnings), host.read("a"), host.read("log")) == (1, b"old", b"kept")


def test_a_failed_flush_is_raised_by_close(host):
    file = host.open("/dev/full", "ab")
    file.write(b"x")
    with pytest.raises(OSError) as caught:
        file.close()
    assert caught.value.errno == errno.ENOSPC and file.closed


def test_an_interrupted_append_repeats_nothing(host):
    class Interrupted:
        def __init__(self, writer):
            self.writer, self.flush, self.abort = writer, writer.flush, writer.abort

        def write(self, data):
            self.writer.write(data)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), host.open("a", "ab") as file:
        file.raw._writer = Interrupted(file.raw._writer)
        file.write(b"once")
        file.flush()
    assert host.read("a") == b"once"


def test_threads_share_a_writer(host):
    with host.open("a", "wb") as file, ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: (file.write(b"line\n"), file.flush()), range(1500)))
    assert host.read("a") == b"line\n" * 1500


def test_wrong_arguments_touch_nothing(host):
    for arguments in [
        ("r+",),
        ("wa",),
        ("",),
        ("wb", -1, "utf-8"),
        ("w", 0),
        ("w", -1, None, None, "?"),
    ]:
        with pytest.raises(ValueError):
            host.open("a", *arguments)
    with pytest.raises(LookupError):
        host.open("a", "x", encoding="nonsense")
    with pytest.raises(TypeError):
        host.write("a", "text")
    with pytest.raises(BufferError):
        host.write("a", memoryview(b"abcd")[::2])
    assert os.listdir() == []


def test_errors_are_the_built_in_ones(host):
    host.mkdir("d/e", parents=True)
    host.write("a", b"")
    for kind, call in [
        (FileNotFoundError, lambda: host.open("missing")),
        (FileExistsError, lambda: host.open("a", "x")),
        (FileExistsError, lambda: host.rename("d", "a", replace=False)),
        (IsADirectoryError, lambda: host.read("d")),
        (NotADirectoryError, lambda: host.ls("a")),
        (OSError, lambda: host.rmdir("d")),
        (ValueError, lambda: host.stat("nowhere://a")),
        (ValueError, lambda: host.stat("a\0b")),
        (MemoryError, lambda: host.read_ranges("a", [(0, 1 << 60)])),
    ]:
        with pytest.raises(kind):
            call()
    with pytest.raises(FileNotFoundError, match="missing") as caught:
        host.stat("missing")
    assert (caught.value.errno, caught.value.code) == (errno.ENOENT, "NotFound")


def test_the_filesystem_calls(host, library):
    odd = os.fsdecode(b"caf\xe9 [1]")
    host.mkdir("d")
    host.write(Path("d", odd), bytearray(b"abc"))
    host.symlink(odd, "d/link")
    entry = host.stat(b"d/link")
    assert (entry.name, entry.kind, entry.size) == ("link", "file", 3)
    assert entry.modified == pytest.approx(os.stat("d/link").st_mtime)
    assert host.stat("d/link", follow_links=False).kind == "link" and host.readlink("d/link") == odd
    assert [(each.name, each.uri) for each in host.ls("d")] == [
        (odd, f"d/{odd}"),
        ("link", "d/link"),
    ]
    host.copy("d", "e", recursive=True)
    host.move("e", "f")
    assert [each.name for each in host.glob("*/l*")] == ["d/link", "f/link"]
    host.remove("f", recursive=True)
    assert [each.name for each in host.walk(".")] == ["d", f"d/{odd}", "d/link"]

    host.load(library("memfs"))
    host.copy("d/link", "mem://a")
    assert host.read("mem://a") == b"abc" and not host.exists("mem://b")
    # A path object is never a URI.
    assert not host.exists(Path("mem://a"))
    assert {"link", "directories"} <= host.capabilities("d")
    with pytest.raises(NotImplementedError):
        host.rename("mem://a", "a")
