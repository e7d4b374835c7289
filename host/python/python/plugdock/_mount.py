"""Mounts, and the process that serves one.

A process that served its own mount could wait for itself in the kernel, where nothing can end it.
So a child serves it, with a copy of the host.
"""

from __future__ import annotations

import atexit
import contextlib
import logging
import os
import pickle
import resource
import select
import signal
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _host, _native

if TYPE_CHECKING:
    from ._native import _Uri as Uri

_SERVE = "import sys; sys.path.insert(0, sys.argv[1]); import plugdock._mount as m; m.serve()"


class Mount:
    """A mounted filesystem. A `with` block gives its directory, and unmounts it at the end."""

    def __init__(self, host: _host.Host, uri: Uri, directory: str, choices: dict[str, Any]) -> None:
        self.path = Path(directory)
        self._owner: int | None = os.getpid()
        # No copy of the host could see such files.
        if "in_memory" in host.capabilities(uri):
            self._server: _native.Mount | _Child = _native.Mount(host, uri, directory, choices)
        else:
            self._server = _Child(host, uri, directory, choices)
        atexit.register(self.unmount)

    def unmount(self) -> None:
        """Unmounts, and finishes the uploads. Raises `OSError` if a file was not stored."""
        if self._owner == os.getpid():
            self._owner = None
            atexit.unregister(self.unmount)
            self._server.unmount()

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self.unmount()


class _Child:
    def __init__(self, host: _host.Host, uri: Uri, directory: str, choices: dict[str, Any]) -> None:
        _, (_, *state) = host.__reduce__()
        place = Path(uri) if isinstance(uri, os.PathLike) else uri
        # The child prints only what a plugin does, so its answers have a pipe of their own.
        answers, theirs = os.pipe()
        self._answers = os.fdopen(answers, "rb")
        try:
            # In a session of its own, Ctrl-C leaves it serving while the program cleans up.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-S", "-c", _SERVE, _host._PARENT, str(theirs)],
                stdin=subprocess.PIPE,
                pass_fds=[theirs],
                start_new_session=True,
            )
        finally:
            os.close(theirs)
        try:
            # Not as arguments, which every user can see: options may be secret.
            self._say(pickle.dumps((state, place, directory, choices)))
            self._listen()
        except BaseException as error:
            # After a failure of its own it is ending already.
            if not isinstance(error, Exception):
                self._process.terminate()
            self._end()
            raise

    def unmount(self) -> None:
        try:
            # A forked child may hold the pipe open, so closing it would not do.
            self._say(b".")
            self._listen()
        finally:
            self._end()

    def _say(self, message: bytes) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(message)
            self._process.stdin.flush()

    def _listen(self) -> None:
        try:
            error = pickle.load(self._answers)
        except EOFError:
            error = OSError(f"the mount's process has ended with the status {self._process.wait()}")
        if error:
            raise error

    def _end(self) -> None:
        self._process.communicate()
        self._answers.close()


def serve() -> None:
    """Serves a mount until the parent says so or ends, or a signal comes."""
    answers = int(sys.argv[2])
    os.set_inheritable(answers, False)

    def answer(error: Exception | None) -> None:
        with contextlib.suppress(BrokenPipeError):
            os.write(answers, pickle.dumps(error))

    logging.basicConfig(format="plugdock: %(message)s")
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    state, uri, directory, choices = pickle.load(sys.stdin.buffer)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        mount = _native.Mount(_host._restore(_host.Host, *state), uri, directory, choices)
        with contextlib.suppress(KeyboardInterrupt):
            answer(None)
            while not select.select([sys.stdin], [], [], 0.1)[0]:
                _native.deliver_logs()
        mount.unmount()
    except Exception as error:
        answer(error)
    else:
        answer(None)
