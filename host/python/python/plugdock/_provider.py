"""Registers this package's library with ONNX Runtime, and adds it to sessions."""

from __future__ import annotations

import threading
import weakref

import onnxruntime

from . import _native
from ._host import Host

NAME = "plugdock"

_lock = threading.Lock()
# A session is made from its options later, and may be made from them again.
_offers: weakref.WeakKeyDictionary[object, _native.Offer] = weakref.WeakKeyDictionary()


def offer(
    options: onnxruntime.SessionOptions, device: _native.Device | str, host: Host | None
) -> _native.Offer:
    if not hasattr(options, "add_provider_for_devices"):
        raise TypeError("`options` must be the SessionOptions of ONNX Runtime 1.24 or later")
    made = _native.Offer(host or Host(), device)
    with _lock:
        if options in _offers:
            raise ValueError("these options have a plugdock device already")
        if not any(found.ep_name == NAME for found in onnxruntime.get_ep_devices()):
            onnxruntime.register_execution_provider_library(NAME, _native.__file__)
        ours = [found for found in onnxruntime.get_ep_devices() if found.ep_name == NAME]
        options.add_provider_for_devices(ours[:1], {"device": made.name})
        _offers[options] = made
    return made
