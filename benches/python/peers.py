"""Times one job with another S3 client: peers.py CLIENT JOB [FILE]

It prints the seconds, without Python's start. s3torchconnector is driven through its own client
package, which is all of it that moves bytes, and spares installing PyTorch.
"""

import os
import sys
import time
from collections.abc import Callable
from typing import Any

ENDPOINT = os.environ["AWS_ENDPOINT_URL"]
PIECE = 256 << 10


def timed(work: Callable[[], object]) -> None:
    start = time.perf_counter()
    work()
    print(time.perf_counter() - start)


def read_at_random(file: Any) -> None:
    for index in range(500):
        file.seek(index * 0x9E3779B9 % 16384 * 4096)
        assert len(file.read(4096)) == 4096


def with_s3fs(job: str, path: str, tuned: bool) -> None:
    import s3fs

    fs = s3fs.S3FileSystem(endpoint_url=ENDPOINT)
    fs.ls("bucket")
    if job == "random":
        tuning = {"block_size": 1 << 20, "cache_type": "blockcache"} if tuned else {}
        extra = {"cache_options": {"maxblocks": 128}} if tuned else {}
        file = fs.open("bucket/medium", **tuning, **extra)
        timed(lambda: read_at_random(file))
        timed(lambda: read_at_random(file))
    elif job == "stream":
        file = fs.open("bucket/large")
        timed(lambda: sum(map(len, iter(lambda: file.read(PIECE), b""))))
    elif job == "download":
        timed(lambda: fs.get_file("bucket/large", path))
    elif job == "upload":
        timed(lambda: fs.put_file(path, "bucket/uploaded"))
    else:
        timed(lambda: fs.get("bucket/small", path, recursive=True))


def with_connector(job: str, path: str) -> None:
    from s3torchconnectorclient._mountpoint_s3_client import MountpointS3Client

    client = MountpointS3Client("us-east-1", endpoint=ENDPOINT, force_path_style=True)

    def upload() -> None:
        stream = client.put_object("bucket", "uploaded")
        with open(path, "rb") as file:
            while piece := file.read(8 << 20):
                stream.write(piece)
        stream.close()

    def download() -> None:
        with open(path, "wb") as file:
            file.writelines(client.get_object("bucket", "large"))

    def stream() -> int:
        return sum(map(len, client.get_object("bucket", "large")))

    jobs: dict[str, Callable[[], object]] = {"upload": upload, "download": download}
    timed(jobs.get(job, stream))


if __name__ == "__main__":
    client, job, path = sys.argv[1:4]
    if client == "s3torchconnector":
        with_connector(job, path)
    else:
        with_s3fs(job, path, tuned=client == "s3fs-tuned")
