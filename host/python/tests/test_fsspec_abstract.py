"""fsspec's own tests, on local files and on S3."""

import uuid

import fsspec
import pytest
from fsspec.tests import abstract


class Fixtures(abstract.AbstractFixtures):
    @pytest.fixture(params=["file", "s3"])
    def fs(self, request):
        return fsspec.filesystem("plugdock", scheme=request.param, auto_mkdir=True)

    @pytest.fixture
    def fs_path(self, fs, tmp_path):
        return str(tmp_path) if fs.scheme == "file" else f"bucket/{uuid.uuid4()}"

    @pytest.fixture
    def supports_empty_directories(self, fs):
        return fs.scheme == "file"


class TestCopy(abstract.AbstractCopyTests, Fixtures):
    pass


class TestGet(abstract.AbstractGetTests, Fixtures):
    pass


class TestPut(abstract.AbstractPutTests, Fixtures):
    pass


class TestPipe(abstract.AbstractPipeTests, Fixtures):
    pass


class TestOpen(abstract.AbstractOpenTests, Fixtures):
    pass
