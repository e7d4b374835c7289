"""Any of plugdock's filesystems, for fsspec, and so for pandas, pyarrow, zarr and Dask."""

import atexit
import os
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
from fsspec.utils import isfilelike

from . import _native, _streams
from ._fsspec_ahead import LARGEST, Ahead
from ._fsspec_batches import Batches, planning
from ._fsspec_files import BlockFile, Compressor, File
from ._fsspec_names import LiteralNames, as_list, parent, strip
from ._fsspec_recent import Info, Recent
from ._fsspec_s3fs import properties_in, translate_options
from ._host import Host, raising
from ._native import Entry
from ._pyarrow_exit import let_pyarrow_finish

__all__ = ["PlugdockFileSystem", "register"]

# fsspec's own arguments, which are no options of a plugin.
IGNORED = {"use_listings_cache", "listings_expiry_time", "max_paths", "asynchronous", "loop"}
MOST_FILES_AT_ONCE = 32
# As long as the cloud plugin trusts what it has cached.
_RECENT_SECONDS = 1.0

atexit.register(let_pyarrow_finish)

# fsspec makes an instance for each thread. They share a host, and so its cache.
_hosts: WeakValueDictionary[str, Host] = WeakValueDictionary()


def register(scheme: str, host: Host | None = None, *, clobber: bool = False) -> None:
    """Makes fsspec open `scheme://` through plugdock. With `clobber`, in place of another."""
    if scheme not in (host or Host()).schemes():
        raise ValueError(f"no plugin serves the scheme {scheme!r}")
    known = fsspec.available_protocols()
    if not clobber and scheme in known and scheme not in fsspec.registry:
        raise ValueError(f"fsspec has another filesystem for {scheme!r}; pass clobber=True")
    fsspec.register_implementation(scheme, _class_for(scheme, host), clobber=clobber)


def _class_for(scheme: str, host: Host | None) -> type:
    members = {"protocol": scheme, "scheme": scheme, "_registered_host": host}
    return type("PlugdockFileSystem", (_SchemeFileSystem,), members)


class PlugdockFileSystem(Batches):
    """The filesystem of one scheme.

    `options` are the scheme's own, such as `endpoint` for `s3`, which also takes those of s3fs. Or
    give a `host` that has them.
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
        **options: Any,
    ) -> None:
        super().__init__()
        self.scheme = scheme = (scheme or self.scheme).lower()
        self.auto_mkdir, self._prefix = auto_mkdir, f"{scheme}://"
        own = {key: value for key, value in options.items() if key not in IGNORED}
        own = translate_options(own) if scheme == "s3" else own
        named = {f"{scheme}.{key}": value for key, value in own.items()}
        host = host or self._registered_host
        if host and named:
            raise ValueError(f"the host has its options already, so these are lost: {[*named]}")
        key = repr(sorted(named.items()))
        self.host = host or _hosts.get(key) or _hosts.setdefault(key, Host(named))
        lifetime = options.get("listings_expiry_time")
        lifetime = _RECENT_SECONDS if lifetime is None else lifetime
        self._trusts_listings = options.get("use_listings_cache", True)
        self._recent = Recent(self.host, lifetime if self._trusts_listings else 0)
        self._ahead = Ahead()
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
        known: Info = {"mtime": entry.modified, "mode": entry.mode, "version": version}
        if self.scheme == "s3" and entry.version and entry.modified is not None:
            # Programs that were written for s3fs look for these.
            modified = datetime.fromtimestamp(entry.modified, UTC)
            tag = f'"{entry.version.decode()}"'
            known |= {"Key": name, "Size": size, "ETag": tag, "LastModified": modified}
        kind = "other" if entry.kind == "link" else entry.kind
        return {"name": name, "size": size, "type": kind, "islink": is_link} | {
            key: value for key, value in known.items() if value is not None
        }

    def _below(self, entries: list[Entry], asked: float) -> list[Info]:
        infos = [self._describe(entry.uri.removeprefix(self._prefix), entry) for entry in entries]
        # Otherwise fsspec would walk through the link, also to delete.
        infos = [
            info | {"type": "other"} if info["islink"] and info["type"] == "directory" else info
            for info in infos
        ]
        if entries and not self._has_directories(entries[0].uri):
            for entry, info in zip(entries, infos, strict=True):
                self._recent.note(entry.uri, info, asked)
            small = [
                each for each in entries if each.kind == "file" and 0 < (each.size or 0) <= LARGEST
            ]
            self._ahead.follow([each.uri for each in small if self._trusts_listings])
        if plan := planning.get():
            plan.kinds |= {info["name"]: info["type"] == "directory" for info in infos}
        return infos

    def info(self, path: Any, **_: Any) -> Info:
        entry = self.host.stat(self._uri(path), follow_links=False)
        info = self._describe(self._strip_protocol(path), entry)
        if plan := planning.get():
            plan.kinds.setdefault(
                self._uri(path).removeprefix(self._prefix), entry.kind == "directory"
            )
        return info

    def isfile(self, path: Any) -> bool:
        return (self._recent.recall(self._uri(path)) or self._found(path)).get("type") == "file"

    def size(self, path: Any) -> Any:
        return (self._recent.recall(self._uri(path)) or self.info(path))["size"]

    def metadata(self, path: Any, **_: Any) -> dict[str, str]:
        """The user's own metadata of an object."""
        found = self.host.properties(self._uri(path)).items()
        return {
            name.removeprefix("meta-"): value for name, value in found if name.startswith("meta-")
        }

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
            asked = time.monotonic()
            infos = self._below(self.host.ls(self._uri(path)), asked)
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
        if maxdepth is not None and maxdepth < 1:
            raise ValueError("maxdepth must be at least 1")
        if self._has_directories(path):
            return super().find(self._exact(path), maxdepth, withdirs, detail, **kwargs)
        name, root = self._strip_protocol(path), self._found(self._strip_protocol(path))
        if root.get("type") == "file" and self._uri(path) != self._uri(name):
            # The slash means the directory that has the file's name.
            name, root = f"{name}/", self._found(path)
        infos = [root | {"name": name}] if root and (name or root["type"] != "directory") else []
        if root.get("type") == "directory":
            infos += self._all_below(self._uri(name), maxdepth)
        infos.sort(key=lambda info: info["name"])
        found = {info["name"]: info for info in infos if withdirs or info["type"] != "directory"}
        return found if detail else [*found]

    def _all_below(self, uri: str, maxdepth: int | None) -> list[Info]:
        """A store lists a whole tree at once. Of a shallow one, each level is listed at once."""
        asked = time.monotonic()
        if maxdepth is None:
            return self._below(self.host.walk(uri), asked)
        found, level = [], [uri]
        while level and maxdepth > 0:
            # A directory may have gone meanwhile.
            listings = [
                each
                for each in _native.list_many(self.host, level)
                if not isinstance(each, FileNotFoundError)
            ]
            found += (entries := [entry for listing in raising(listings) for entry in listing])
            level, maxdepth = (
                [entry.uri for entry in entries if entry.kind == "directory"],
                maxdepth - 1,
            )
        return self._below(found, asked)

    def du(
        self,
        path: Any,
        total: bool = True,
        maxdepth: int | None = None,
        withdirs: bool = False,
        **kwargs: Any,
    ) -> Any:
        found = self.find(path, maxdepth, withdirs, detail=True, **kwargs)
        sizes = {name: (info or self.info(name))["size"] for name, info in found.items()}
        return sum(sizes.values()) if total else sizes

    def modified(self, path: Any) -> datetime:
        recent = self._recent.recall(self._uri(path)) or {}
        seconds = recent.get("mtime") or self.info(path).get("mtime")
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
        self._recent.forget()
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
        self._recent.forget()
        if not recursive and len(names) > 1 and not self._has_directories(names[0]):
            raising(_native.remove_many(self.host, [*map(self._uri, names)]))
            return
        # Asked first, since a store's directory goes with its last file.
        directories = {n for n in names if is_shallow and self.isdir(n) and not self._is_link(n)}
        for each in reversed(names):
            if each not in directories:
                self.host.remove(self._uri(each), recursive=recursive)
            elif self.exists(each) and not self.ls(each):
                self.rmdir(each)
        self._recent.forget()

    def cp_file(self, path1: Any, path2: Any, **kwargs: Any) -> None:
        if plan := planning.get():
            return plan.pairs.append((path1, path2))
        self.copy([path1], [path2], on_error="raise", **kwargs)

    def get_file(
        self, rpath: Any, lpath: Any = None, callback: Any = DEFAULT_CALLBACK, **kwargs: Any
    ) -> None:
        if plan := planning.get():
            return plan.pairs.append((rpath, lpath))
        if lpath is None or isfilelike(lpath) or self.isdir(rpath):
            return super().get_file(rpath, lpath, callback, **kwargs)
        lpath = self._local_place(rpath, lpath)
        self._copy_local(self._uri(rpath), lpath, lpath, callback)

    def put_file(
        self,
        lpath: Any,
        rpath: Any,
        callback: Any = DEFAULT_CALLBACK,
        mode: str = "overwrite",
        **kwargs: Any,
    ) -> None:
        if plan := planning.get():
            return plan.pairs.append((lpath, rpath))
        if os.path.isdir(lpath):
            return self.makedirs(rpath, exist_ok=True)
        self.makedirs(self._parent(rpath), exist_ok=True)
        if mode != "create":
            lpath = os.path.abspath(lpath)
            return self._copy_local(lpath, self._uri(rpath), lpath, callback, **kwargs)
        with open(lpath, "rb") as source, self._open(rpath, "xb", **kwargs) as target:
            while part := source.read(self.blocksize):
                callback.relative_update(target.write(part))

    def _copy_local(
        self, source: str, target: str, local: str, callback: Any, /, **kwargs: Any
    ) -> None:
        raising(self._copy_all([(source, target)], properties=properties_in(kwargs)))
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

    def _open(
        self,
        path: Any,
        mode: str = "rb",
        block_size: int | None = None,
        autocommit: bool = True,
        **kwargs: Any,
    ) -> Any:
        uri, asked = self._uri(path), time.monotonic()
        if "r" not in mode:
            self._prepare_parent(path)
            file: Any = self.host.open(uri, mode, properties=properties_in(kwargs))
            file.raw.commits_on_close, file.raw.after_commit = autocommit, self._recent.forget
            return file
        if due := self._ahead.due_with(uri):
            for other, content in zip(due, _native.read_many(self.host, due), strict=True):
                if not isinstance(content, Exception):
                    self._recent.note(other, {"type": "file", "size": len(content)}, asked)
        raw: Any = self.host.open(uri, mode, buffering=0)
        if not self._has_directories(path):
            # A size that is asked for next must be that of these bytes.
            opened = raw._open_reader().stat(self.host, uri)
            self._recent.note(uri, self._describe(self._strip_protocol(path), opened), asked)
        if kwargs.get("cache_type") == "none" and "size" in kwargs:
            return BlockFile(self, path, raw._open_reader(), block_size)
        return File(raw, _streams.BUFFER)

    def invalidate_cache(self, path: Any = None) -> None:
        """The next read of `path`, or of anything, gives what the server has now."""
        self._recent.forget()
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
