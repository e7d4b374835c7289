"""Any of plugdock's filesystems, for fsspec, and so for pandas, pyarrow, zarr and Dask."""

import atexit
import os
import sys
import time
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from threading import Thread
from typing import Any
from weakref import WeakValueDictionary

import fsspec
from fsspec.callbacks import DEFAULT_CALLBACK
from fsspec.compression import compr
from fsspec.core import get_compression
from fsspec.spec import make_instance
from fsspec.utils import isfilelike, stringify_path

from . import _streams
from ._fsspec_files import Compressor, File
from ._fsspec_names import LiteralNames, as_list, parent, strip
from ._host import Host
from ._native import Entry

__all__ = ["PlugdockFileSystem", "register"]

Info = dict[str, Any]
# fsspec's own arguments, which are no options of a plugin. The plugin does the caching.
IGNORED = {"use_listings_cache", "listings_expiry_time", "max_paths", "asynchronous", "loop"}
MOST_FILES_AT_ONCE = 32

# fsspec makes an instance for each thread. They share a host, and so its cache.
_hosts: WeakValueDictionary[str, Host] = WeakValueDictionary()


@atexit.register
def _let_pyarrow_finish() -> None:
    """Its threads let go of a Python filesystem after a read has returned.

    One that asks for the GIL once Python is ending never gets it, and pyarrow waits for it at exit.
    """
    if "pyarrow._dataset" in sys.modules:
        time.sleep(0.1)


def register(scheme: str, host: Host | None = None, *, clobber: bool = False) -> None:
    """Makes fsspec open `scheme://` through plugdock. With `clobber`, in place of another."""
    if scheme not in (host or Host()).schemes():
        raise ValueError(f"no plugin serves the scheme {scheme!r}")
    known = fsspec.available_protocols()
    if not clobber and scheme in known and scheme not in fsspec.registry:
        raise ValueError(f"fsspec has another filesystem for {scheme!r}; pass clobber=True")
    members = {"protocol": scheme, "scheme": scheme, "_registered_host": host}
    filesystem = type("PlugdockFileSystem", (_SchemeFileSystem,), members)
    fsspec.register_implementation(scheme, filesystem, clobber=clobber)


class PlugdockFileSystem(LiteralNames):
    """The filesystem of one scheme.

    `options` are the scheme's own, such as `endpoint` for `s3`. Or give a `host` that has them.
    With `auto_mkdir`, writing a file makes its missing parents.
    """

    protocol = "plugdock"
    scheme = "file"
    _registered_host: Host | None = None

    def __init__(
        self,
        scheme: str | None = None,
        host: Host | None = None,
        auto_mkdir: bool = False,
        **options: object,
    ) -> None:
        super().__init__()
        self.scheme = scheme = (scheme or self.scheme).lower()
        self.auto_mkdir, self._prefix = auto_mkdir, f"{scheme}://"
        named = {f"{scheme}.{key}": value for key, value in options.items() if key not in IGNORED}
        host = host or self._registered_host
        if host and named:
            raise ValueError(f"the host has its options already, so these are lost: {[*named]}")
        key = repr(sorted(named.items()))
        self.host = host or _hosts.get(key) or _hosts.setdefault(key, Host(named))
        # fsspec has these on the class, which does not know the scheme.
        self._strip_protocol = lambda path: strip(scheme, path)  # type: ignore[method-assign]
        self._parent = lambda path: parent(scheme, path)

    @classmethod
    def _strip_protocol(cls, path: Any) -> Any:
        return super()._strip_protocol(path) or ("/" if str(path).endswith(":///") else "")

    def __reduce__(self) -> tuple[Any, ...]:
        # Another process need not have registered the scheme.
        options = self.storage_options
        if type(self) is not PlugdockFileSystem:
            options = {"scheme": self.scheme, "host": self._registered_host} | options
        kind = PlugdockFileSystem if isinstance(self, _SchemeFileSystem) else type(self)
        return make_instance, (kind, self.storage_args, options)

    def _local(self) -> LiteralNames:
        return PlugdockFileSystem(host=self.host, skip_instance_cache=True)

    def _has_directories(self, path: Any) -> bool:
        return "directories" in self.host.capabilities(self._uri(path))

    def _prepare_parent(self, path: Any) -> None:
        if self.auto_mkdir:
            self.makedirs(self._parent(path), exist_ok=True)

    def _describe(self, name: str, entry: Entry) -> Info:
        is_link = entry.kind == "link"
        if is_link:
            try:
                entry = self.host.stat(entry.uri)
            except OSError:
                pass
        size = 0 if entry.kind == "directory" else entry.size
        version = entry.version.hex() if entry.version else None
        known = {"mtime": entry.modified, "mode": entry.mode, "version": version}
        kind = "other" if entry.kind == "link" else entry.kind
        return {"name": name, "size": size, "type": kind, "islink": is_link} | {
            key: value for key, value in known.items() if value is not None
        }

    def _below(self, entries: list[Entry]) -> list[Info]:
        infos = [self._describe(entry.uri.removeprefix(self._prefix), entry) for entry in entries]
        # Otherwise fsspec would walk through the link, also to delete.
        return [
            info | {"type": "other"} if info["islink"] and info["type"] == "directory" else info
            for info in infos
        ]

    def info(self, path: Any, **_: Any) -> Info:
        entry = self.host.stat(self._uri(path), follow_links=False)
        return self._describe(self._strip_protocol(path), entry)

    def isfile(self, path: Any) -> bool:
        return self._found(path).get("type") == "file"

    def exists(self, path: Any, **_: Any) -> bool:
        return bool(self._found(path))

    def _found(self, path: Any) -> Info:
        """Empty if there is nothing. Unlike fsspec, it does not take a failing server for that."""
        try:
            return self.info(path)
        except OSError as error:
            if getattr(error, "code", None) in ("NotFound", "FailedPrecondition"):
                return {}
            raise

    def ls(self, path: Any, detail: bool = True, **_: Any) -> Any:
        try:
            infos = self._below(self.host.ls(self._uri(path)))
        except OSError:
            infos = [self.info(path)]
            if infos[0]["type"] == "directory":
                raise
        return infos if detail else [info["name"] for info in infos]

    def find(
        self,
        path: Any,
        maxdepth: int | None = None,
        withdirs: bool = False,
        detail: bool = False,
        **kwargs: Any,
    ) -> Any:
        path = self._exact(path)
        # fsspec's own way would drop the slash.
        is_by_level = maxdepth is not None and not path.endswith("/")
        if path.endswith("/") and not self.exists(path):
            return {} if detail else []
        if is_by_level or self._has_directories(path) or not self.isdir(path):
            return super().find(path, maxdepth, withdirs, detail, **kwargs)
        # A store lists a whole tree at once.
        entries = self.host.walk(self._uri(path))
        if maxdepth is not None:
            entries = [entry for entry in entries if entry.name.count("/") < maxdepth]
        infos = [self.info(path) | {"name": path}, *self._below(entries)]
        found = {info["name"]: info for info in infos if withdirs or info["type"] != "directory"}
        return found if detail else [*found]

    def modified(self, path: Any) -> datetime:
        seconds = self.host.stat(self._uri(path)).modified
        if seconds is None:
            raise NotImplementedError(f"{path} has no time of modification")
        return datetime.fromtimestamp(seconds, UTC)

    def mkdir(self, path: Any, create_parents: bool = True, **_: Any) -> None:
        """As in s3fs, it stores nothing where directories are only prefixes."""
        if self._has_directories(path):
            if create_parents:
                self.host.mkdir(self._uri(self._parent(path)), parents=True)
            self.host.mkdir(self._uri(path))

    def makedirs(self, path: Any, exist_ok: bool = False) -> None:
        if not exist_ok:
            self.mkdir(path)
        elif self._has_directories(path):
            self.host.mkdir(self._uri(path), parents=True)

    def rmdir(self, path: Any) -> None:
        self.host.rmdir(self._uri(path))

    def rm_file(self, path: Any) -> None:
        self.host.remove(self._uri(path))

    def _is_link(self, path: Any) -> bool:
        return bool(self._found(path).get("islink"))

    def _expand(self, path: Any, recursive: bool = False, maxdepth: int | None = None) -> Any:
        """Unlike `expand_path`, it fails if any one of several patterns matches nothing."""
        if recursive:
            return self.expand_path(path, recursive, maxdepth)
        return sorted({name for each in as_list(path) for name in self.expand_path(each)})

    def rm(self, path: Any, recursive: bool = False, maxdepth: int | None = None) -> None:
        is_shallow = recursive and maxdepth is not None
        is_link = is_shallow and not isinstance(path, list) and self._is_link(path)
        names = self._expand(path, is_shallow and not is_link, maxdepth)
        # Asked first, since a store's directory goes with its last file.
        directories = {n for n in names if is_shallow and self.isdir(n) and not self._is_link(n)}
        for each in reversed(names):
            if each not in directories:
                self.host.remove(self._uri(each), recursive=recursive)
            elif self.exists(each) and not self.ls(each):
                self.rmdir(each)

    def cp_file(self, path1: Any, path2: Any, **_: Any) -> None:
        if self.isdir(path1):
            return self.makedirs(path2, exist_ok=True)
        self._prepare_parent(path2)
        self.host.copy(self._uri(path1), self._uri(path2))

    def mv(
        self, path1: Any, path2: Any, recursive: bool = False, maxdepth: int | None = None, **_: Any
    ) -> None:
        """Each source is renamed, or is deleted only once its copy is durable."""
        if maxdepth is not None:
            raise NotImplementedError("a move takes a whole tree, so it has no maxdepth")
        if isinstance(path2, list):
            pairs = list(zip(path1, path2, strict=True))
        else:
            sources = self._expand(path1)
            is_many = isinstance(path1, list) or self._is_pattern(self._exact(path1))
            is_inside = is_many or stringify_path(path2).endswith("/") or self.isdir(path2)
            target = self._strip_protocol(path2)
            pairs = [
                (each, f"{target}/{self.host._name_of(self._uri(each))}" if is_inside else target)
                for each in sources
                if each != target
            ]
        if len({target for _, target in pairs}) < len(pairs):
            raise ValueError("two of the sources would be moved to one place")
        for source, target in pairs:
            self._prepare_parent(target)
            self.host.move(self._uri(source), self._uri(target))

    def get_file(
        self, rpath: Any, lpath: Any = None, callback: Any = DEFAULT_CALLBACK, **kwargs: Any
    ) -> None:
        if lpath is None or isfilelike(lpath) or self.isdir(rpath):
            return super().get_file(rpath, lpath, callback, **kwargs)
        _, slashes, tail = self._strip_protocol(rpath).rpartition("//")
        if slashes and os.fspath(lpath).endswith(f"//{tail}"):
            raise ValueError(f"a local disk cannot keep {rpath!r} apart from that with one slash")
        lpath = os.path.abspath(lpath)
        os.makedirs(os.path.dirname(lpath), exist_ok=True)
        self._copy_local(self._uri(rpath), lpath, lpath, callback)

    def put_file(
        self,
        lpath: Any,
        rpath: Any,
        callback: Any = DEFAULT_CALLBACK,
        mode: str = "overwrite",
        **_: Any,
    ) -> None:
        if os.path.isdir(lpath):
            return self.makedirs(rpath, exist_ok=True)
        self.makedirs(self._parent(rpath), exist_ok=True)
        if mode != "create":
            lpath = os.path.abspath(lpath)
            return self._copy_local(lpath, self._uri(rpath), lpath, callback)
        with open(lpath, "rb") as source, self.host.open(self._uri(rpath), "xb") as target:
            while part := source.read(self.blocksize):
                callback.relative_update(target.write(part))

    def _copy_local(self, source: str, target: str, local: str, callback: Any) -> None:
        self.host.copy(source, target)
        callback.set_size(size := os.path.getsize(local))
        callback.absolute_update(size)

    def pipe_file(self, path: Any, value: Any, mode: str = "overwrite", **kwargs: Any) -> None:
        with self.open(path, "xb" if mode == "create" else "wb", **kwargs) as file:
            file.write(value)

    def _read(self, path: Any, spans: list[tuple[int | None, int | None]]) -> list[bytes]:
        reader = self.host._reader(self._uri(path))
        size = reader.size()
        if not size or spans == [(None, None)]:
            whole = _streams.read_to_end(reader, 0)
            return [whole[start:end] for start, end in spans]
        ranges = [range(size)[start:end] for start, end in spans]
        return reader.read_ranges([(each.start, len(each)) for each in ranges])

    def cat_file(
        self, path: Any, start: int | None = None, end: int | None = None, **_: Any
    ) -> bytes:
        return self._read(path, [(start, end)])[0]

    def cat_ranges(
        self,
        paths: list[Any],
        starts: Any,
        ends: Any,
        max_gap: int | None = None,
        on_error: str = "return",
        **_: Any,
    ) -> list[Any]:
        """One call to the plugin for each file. The plugin decides which gaps to bridge."""
        if not isinstance(paths, list):
            raise TypeError("`paths` must be a list")
        starts, ends = (
            each if isinstance(each, list | tuple) else [each] * len(paths)
            for each in (starts, ends)
        )
        spans, by_path = list(zip(starts, ends, strict=True)), defaultdict(list)
        for index, (path, _span) in enumerate(zip(paths, spans, strict=True)):
            by_path[path].append(index)
        results: list[Any] = [None] * len(paths)

        pending = iter([*by_path])

        def read() -> None:
            for path in pending:
                parts: list[Any]
                try:
                    parts = self._read(path, [spans[index] for index in by_path[path]])
                except Exception as error:
                    parts = [error] * len(by_path[path])
                for index, part in zip(by_path[path], parts, strict=True):
                    results[index] = part

        # Not a pool, whose threads Ctrl-C and the program's end would wait for.
        count = 1 if self.scheme == "file" else min(len(by_path), MOST_FILES_AT_ONCE)
        helpers = [Thread(target=read, daemon=True) for _ in range(count - 1)]
        try:
            for step in [*(each.start for each in helpers), read, *(each.join for each in helpers)]:
                step()
        finally:
            list(pending)
        for result in results:
            if isinstance(result, Exception) and on_error != "return":
                raise result
        return results

    def open(
        self,
        path: Any,
        mode: str = "rb",
        block_size: int | None = None,
        cache_options: Any = None,
        compression: str | None = None,
        **kwargs: Any,
    ) -> Any:
        if "r" in mode:
            return super().open(path, mode, block_size, cache_options, compression, **kwargs)
        # fsspec's own wrappers would commit after an exception, or never.
        text = [kwargs.pop(key, None) for key in ("encoding", "errors", "newline")]
        codec = compr[get_compression(self._strip_protocol(path), compression)]
        file = bottom = super().open(path, mode.strip("bt") + "b", **kwargs)
        if codec is not compr[None]:
            writer: Any = Compressor(codec(bottom, mode=mode[0]), bottom)
            file = _streams.BufferedWriter(_streams.RawWriter(writer, bottom.name, bottom.mode))
        if "b" not in mode:
            file = _streams.TextWriter(file, text[0] or "utf-8", *text[1:])
        if file is not bottom and not bottom.raw.commits_on_close:
            bottom.outermost = file
        return file

    def _open(self, path: Any, mode: str = "rb", autocommit: bool = True, **_: Any) -> Any:
        if "r" in mode:
            raw: Any = self.host.open(self._uri(path), mode, buffering=0)
            return File(raw, _streams.BUFFER)
        self._prepare_parent(path)
        file: Any = self.host.open(self._uri(path), mode)
        file.raw.commits_on_close = autocommit
        return file

    def invalidate_cache(self, path: Any = None) -> None:
        """The next read of `path`, or of anything, gives what the server has now."""
        # Asking about one file is enough to outdate what is cached of it, and keeps the rest.
        with suppress(OSError):
            if path is not None and self.isfile(path):
                return
        self.host.flush_caches(self._uri(path or ""))


class _SchemeFileSystem(PlugdockFileSystem):
    """The base of what `register` makes."""

    @classmethod
    def _strip_protocol(cls, path: Any) -> Any:
        return strip(cls.scheme, path)
