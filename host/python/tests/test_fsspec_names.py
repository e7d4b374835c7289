"""A name means one object. The `flat` tests run on a store with Amazon's flat key space."""

import os
import uuid
from pathlib import Path

import fsspec
import plugdock
import plugdock.fsspec
import pytest


@pytest.fixture(params=["file", pytest.param("s3", id="flat-s3")])
def place(request, tmp_path):
    fs = fsspec.filesystem("plugdock", scheme=request.param, auto_mkdir=True)
    return fs, f"{tmp_path}/root" if request.param == "file" else f"b/{uuid.uuid4()}"


@pytest.fixture(params=["flat-s3"])
def store():
    return fsspec.filesystem("plugdock", scheme="s3"), f"b/{uuid.uuid4()}"


def keys(fs, root):
    return [name.removeprefix(f"{root}/") for name in fs.find(root)]


def test_a_name_that_exists_wins_over_a_pattern(place):
    fs, root = place
    name = f"{root}/take[1]"
    fs.pipe({name: b"named", f"{root}/take1": b"matched", f"{root}/take2": b"two"})
    assert fs.cat(name) == b"named" and fs.cat([name]) == {name: b"named"}
    assert fs.cat(f"{root}/take[2]") == {f"{root}/take2": b"two"}
    fs.get(name, "one")
    fs.get(name, "into/")
    fs.get([name, f"{root}/take[2]"], "both")
    assert Path("one").read_bytes() == Path("into/take[1]").read_bytes() == b"named"
    assert sorted(os.listdir("both")) == ["take2", "take[1]"]
    Path("into/take1").write_bytes(b"matched")
    fs.put("into/take[1]", f"{root}/put")
    fs.put(["into/take[1]"], f"{root}/d[0]")
    fs.copy(name, f"{root}/copied")
    for copy in ["put", "d[0]/take[1]", "copied"]:
        assert fs.cat(f"{root}/{copy}") == b"named"
    fs.get(f"{root}/d[0]", "into", recursive=True)
    assert os.listdir("into/d[0]") == ["take[1]"]
    fs.rm(f"{root}/d[0]", recursive=True, maxdepth=2)
    assert keys(fs, root) == ["copied", "put", "take1", "take2", "take[1]"]


def test_an_empty_object_marks_a_directory(store):
    fs, root = store
    fs.pipe(f"{root}/ds", b"")
    fs.pipe(f"{root}/ds/0", b"zero")
    assert fs.isdir(f"{root}/ds/") and fs.ls(f"{root}/ds/", detail=False) == [f"{root}/ds/0"]
    fs.get(f"{root}/ds/", "local", recursive=True)
    fs.rm(f"{root}/ds/", recursive=True)
    assert os.listdir("local") == ["0"] and not fs.exists(root)


def test_a_slash_tells_a_directory_from_a_file_of_its_name(store):
    fs, root = store
    fs.pipe(f"{root}/ds", b"file")
    fs.pipe(f"{root}/ds/0", b"zero")
    assert fs.isfile(f"{root}/ds") and fs.isdir(f"{root}/ds/")
    assert fs.find(f"{root}/ds/") == fs.find(f"{root}/ds/", maxdepth=1) == [f"{root}/ds/0"]
    fs.get(f"{root}/ds/", "local", recursive=True)
    fs.mv(f"{root}/ds/", f"{root}/moved", recursive=True)
    assert os.listdir("local") == ["0"] and keys(fs, root) == ["ds", "moved/0"]
    with pytest.raises(FileNotFoundError):
        fs.rm(f"{root}/ds/", recursive=True)
    assert fs.cat(f"{root}/ds") == b"file"


def test_an_empty_segment_is_part_of_a_key(store):
    fs, root = store
    for doomed in ["r//*", "r//"]:
        fs.pipe({f"{root}/r/keep": b"1", f"{root}/r//stray": b"2"})
        assert sorted(keys(fs, root)) == ["r//stray", "r/keep"]
        fs.rm(f"{root}/{doomed}", recursive=True)
        assert keys(fs, root) == ["r/keep"]


def test_the_url_of_a_name_opens_the_same_file(place):
    fs, root = place
    plugdock.fsspec.register("s3", clobber=True)
    fs.pipe(f"{root}/a", b"text")
    with fsspec.open(fs.unstrip_protocol(f"{root}/a")) as file:
        assert file.read() == b"text"


@pytest.mark.parametrize("invalidated", ["{}/a", "{}", None])
def test_invalidating_the_cache_shows_another_clients_write(store, invalidated):
    (other, root), fs = store, fsspec.filesystem("plugdock", scheme="s3", staleness="1h")
    other.pipe(f"{root}/a", b"old")
    assert fs.cat(f"{root}/a") == b"old"
    other.pipe(f"{root}/a", b"new")
    assert fs.cat(f"{root}/a") == b"old"
    fs.invalidate_cache(invalidated and invalidated.format(root))
    assert fs.cat(f"{root}/a") == b"new"


def test_a_urls_query_is_in_no_name(store):
    fs, root = store
    fs.pipe(f"{root}/m.bin", b"weights")
    url = f"{os.environ['AWS_ENDPOINT_URL']}/{root}/m.bin?signature=hunter2"
    web = fsspec.filesystem("plugdock", scheme="http")
    web.get(url, "into/")
    assert os.listdir("into") == ["m.bin"] and web.cat(url) == b"weights"
    assert web.host.stat(url).name == "m.bin" and "hunter2" not in repr(web.host.stat(url))


def test_two_keys_are_not_fetched_into_one_local_file(store):
    fs, root = store
    fs.pipe({f"{root}/r//stray": b"one", f"{root}/r/stray": b"other"})
    with pytest.raises(ValueError, match="r//stray"):
        fs.get(f"{root}/r", "all", recursive=True)
    fs.get(f"{root}/r//stray", "single")
    assert Path("single").read_bytes() == b"one"
