"""A TFRecord pipeline on S3, beside its two bounds: tfrecords.py DIST FUNCTION ARGUMENTS..."""

import json
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

DIST = Path(sys.argv[1])
RECORD = 100_000
# For each directory: its files, the records in each, and how many files are read at once.
LAYOUTS = {"one": (1, 5120, 1), "shards": (8, 640, 4), "small": (64, 80, 8)}


def plugdock(*arguments: str) -> None:
    subprocess.run([DIST / "bin/plugdock", *arguments], check=True, stdout=subprocess.DEVNULL)


def names(root: str, layout: str) -> list[str]:
    return [f"{root}{layout}/{index}.tfrecord" for index in range(LAYOUTS[layout][0])]


def upload(*layouts: str) -> None:
    import tensorflow as tf

    for layout in layouts:
        Path(layout).mkdir()
        for name in names("", layout):
            with tf.io.TFRecordWriter(name) as writer:
                for _ in range(LAYOUTS[layout][1]):
                    writer.write(random.randbytes(RECORD))
        plugdock("cp", "-r", layout, f"s3://bucket/{layout}")


def pipeline(root: str, layout: str, repeats: str = "1") -> None:
    import tensorflow as tf

    tf.experimental.register_filesystem_plugin(str(DIST / "lib/libplugdock_for_tensorflow.so"))

    def total(files: list[str], at_once: int) -> int:
        dataset = tf.data.TFRecordDataset(files, num_parallel_reads=at_once)
        return sum(map(int, dataset.map(tf.strings.length).batch(4096).map(tf.reduce_sum)))

    files, records, at_once = LAYOUTS[layout]
    # TensorFlow's first pipeline starts its threads.
    with tf.io.TFRecordWriter("first") as writer:
        writer.write(b"record")
    total(["first"], 1)
    begun = time.perf_counter()
    size = total(names(root, layout) * int(repeats), at_once)
    assert size == files * records * RECORD * int(repeats)
    print(time.perf_counter() - begun)


def in_fresh_process(root: str, layout: str) -> float:
    command = [sys.executable, __file__, str(DIST), "pipeline", root, layout]
    return float(subprocess.run(command, check=True, capture_output=True).stdout)


def cat(layout: str) -> float:
    begun = time.perf_counter()
    plugdock("cat", *names("s3://bucket/", layout))
    return time.perf_counter() - begun


def measure() -> None:
    for layout, (files, _, at_once) in LAYOUTS.items():
        rounds = [
            (in_fresh_process("s3://bucket/", layout), cat(layout), in_fresh_process("", layout))
            for _ in range(5)
        ]
        _, by_cat, local = map(statistics.median, zip(*rounds, strict=True))
        peer, column = ("`plugdock cat`", 1) if by_cat > local else ("Local files", 2)
        work = "TFRecords in " + ("1 file" if files == 1 else f"{files} files, {at_once} at once")
        print(json.dumps([work, peer, [[times[0], times[column]] for times in rounds]]))


if __name__ == "__main__":
    globals()[sys.argv[2]](*sys.argv[3:])
