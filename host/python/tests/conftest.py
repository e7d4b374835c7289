"""`cargo xtask test embedding::python` runs these, with the package and the servers set up."""

import os
import socket
import threading
from pathlib import Path

import plugdock
import pytest


@pytest.fixture
def host():
    return plugdock.Host()


@pytest.fixture
def library():
    directory = Path(os.environ["PLUGDOCK_TEST_LIBRARIES"])
    return lambda name: directory / f"libplugdock_{name}_plugin.so"


@pytest.fixture(autouse=True)
def in_own_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def silent_server():
    """Its URL, and an event that is set once it has a request, which it never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        asked, connections = threading.Event(), []

        def accept():
            connections.append(server.accept()[0])
            asked.set()

        threading.Thread(target=accept, daemon=True).start()
        yield f"http://127.0.0.1:{server.getsockname()[1]}/file", asked
        for connection in connections:
            connection.close()
