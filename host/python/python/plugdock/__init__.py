"""A plugin host for storage and compute. Start with `plugdock.Host()`."""

import atexit

from ._host import Host
from ._native import (
    VERSION,
    Backward,
    Device,
    Entry,
    GradientTape,
    Graph,
    Plan,
    Tensor,
    Value,
    deliver_logs,
    register_gradient,
)

__all__ = [
    "Backward",
    "Device",
    "Entry",
    "GradientTape",
    "Graph",
    "Host",
    "Plan",
    "Tensor",
    "Value",
    "register_gradient",
]
__version__ = VERSION

atexit.register(deliver_logs)
del VERSION, atexit, deliver_logs
