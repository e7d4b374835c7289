"""A plugin host for storage and compute. Start with `plugdock.Host()`."""

import atexit

from ._host import Host
from ._native import VERSION, Device, Entry, Tensor, deliver_logs

__all__ = ["Device", "Entry", "Host", "Tensor"]
__version__ = VERSION

atexit.register(deliver_logs)
del VERSION, atexit, deliver_logs
