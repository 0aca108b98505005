"""Times `inspect`, and the reading that `localize` and `smooth` begin with, beside rosbags' bare decoding.

    python benchmarks/inspection.py BAG...

Processor time, the best of three runs in turn. rosbags reads and decodes the vehicle's own sensors, and nothing else.
"""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from rosbags.highlevel import AnyReader

from drive_stack.bags.definitions import typestore
from drive_stack.configuration import Parameters
from drive_stack.core.errors import InputError
from drive_stack.core.threads import use_one_thread
from drive_stack.offline.drives import open_bag, read_drive
from drive_stack.offline.inspect import inspect

RUNS = 3


def decode(path: Path, topics: set[str]) -> int:
    """By layouts that are already compiled, as the stack's are."""
    with AnyReader([path], default_typestore=typestore()) as bag:
        read = typestore().deserialize_cdr if bag.is2 else bag.deserialize
        wanted = [each for each in bag.connections if each.topic in topics]
        return sum(read(data, connection.msgtype) is not None for connection, _, data in bag.messages(wanted))


def seconds(job: Callable[[], object]) -> float:
    start = time.process_time()
    with suppress(InputError):  # a drive that is refused has been read and diagnosed all the same
        job()
    return time.process_time() - start


def main() -> None:
    use_one_thread()
    parameters = Parameters()
    print("| Bag | Sensor messages | rosbags | `inspect` | Reading and diagnosis |\n|---|---|---|---|---|")
    for path in map(Path, sys.argv[1:]):
        with open_bag(path, parameters) as bag:
            topics = set(bag.sensor_topics().values())
        jobs = partial(decode, path, topics), partial(inspect, path, parameters), partial(read_drive, path, parameters)
        bare, *ours = map(min, zip(*([seconds(job) for job in jobs] for _ in range(RUNS)), strict=True))
        cells = [f"{each:.2f} s ({each / bare:.1f} times)" for each in ours]
        print(f"| `{path.stem}` | {decode(path, topics):,} | {bare:.2f} s | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
