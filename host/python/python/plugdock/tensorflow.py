"""Gives TensorFlow plugdock's filesystems, such as `s3://`."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping

import tensorflow as tf

from . import _native
from ._host import Host

__all__ = ["register"]

_lock = threading.Lock()
# TensorFlow never lets go of a scheme. Each name has its scheme, and the host if one was given.
_registered: dict[str, tuple[str, Host | None]] = {}


def register(
    schemes: Mapping[str, str] | Iterable[str] | None = None, *, host: Host | None = None
) -> dict[str, str]:
    """Offers schemes to TensorFlow, and gives each name that it then has with its scheme here.

    By default they are those in `PLUGDOCK_TF_SCHEMES`, or else all that TensorFlow lacks.
    `{"pdfile": "file"}` offers one under another name. `host` supplies the plugins and their
    options, and is by default `plugdock.Host()`. Registering the same again does nothing.
    """
    if isinstance(schemes, str):
        raise TypeError("`schemes` is a list or a dict")
    if schemes is not None and not isinstance(schemes, Mapping):
        schemes = {scheme: scheme for scheme in schemes}
    with _lock:
        ours = host or Host()
        taken = set(tf.io.gfile.get_registered_schemes())
        pairs = None if schemes is None else list(schemes.items())
        # By default, a name that an earlier call has given to another scheme is left alone too.
        own = {name for name, was in _registered.items() if was == (name, host)}
        wanted = dict(_native.schemes_for_tensorflow(ours, pairs, list(taken - own)))
        for name in wanted.keys() & taken:
            if _registered.get(name) != (wanted[name], host):
                raise ValueError(
                    f"TensorFlow has {name}:// already; offer the scheme under another name, "
                    f'as in register({{"pd{name}": "{wanted[name]}"}})'
                )
        if new := [(name, scheme) for name, scheme in wanted.items() if name not in taken]:
            _native.offer_to_tensorflow(ours, new)
            tf.experimental.register_filesystem_plugin(_native.__file__)
            if left_out := dict(new).keys() - set(tf.io.gfile.get_registered_schemes()):
                raise RuntimeError(f"TensorFlow did not take {sorted(left_out)}")
            _registered.update({name: (scheme, host) for name, scheme in new})
        return wanted
