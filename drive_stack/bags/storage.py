"""Every message of a recording, whatever its format. Nothing here knows what the messages mean.

The files of a ROS 2 bag are opened one by one, and its metadata only says which they are. Read as a folder, rosbags
drops the topics whose metadata differs from the files' own, and refuses a bag that recorded services.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from drive_stack.bags.parts import NEVER, Channel, Part, open_part, zstd
from drive_stack.core.documents import read_yaml
from drive_stack.core.errors import InputError

STORAGE_NAME = re.compile(r".*\.(bag|mcap|db3)(\.zstd)?")
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # CDR begins with a zero


class Storage:
    """An open recording. Its files stay open until `files` is closed."""

    def __init__(self, path: Path, files: ExitStack) -> None:
        self._parts: dict[Path, Part] = {}
        for file in _files_of(path):
            with _blaming(file):
                self._parts[file] = open_part(file, files)
        self.is_ros1 = next(iter(self._parts)).name.removesuffix(".zstd").endswith(".bag")
        self.counts: Counter[Channel] = Counter()
        for part in self._parts.values():
            self.counts.update(part.counts)
        self.first = min(part.first for part in self._parts.values())  # ns
        self.duration = max(max(part.last for part in self._parts.values()) - self.first, 0) / 1e9  # s
        self.losses = [self._loss(file, part) for file, part in self._parts.items() if part.is_cut]
        if self.losses and not self.counts.total():
            raise InputError(f"{path}: {self.losses[0]}")

    def messages(
        self, channels: Collection[Channel], start: int = 0, stop: int = NEVER
    ) -> Iterator[tuple[float, Channel, bytes]]:
        """The time of recording in seconds, the channel and the serialised message, in the order of recording.

        `start` and `stop` are times of recording in nanoseconds.
        """
        for file, part in self._parts.items():
            with _blaming(file):
                for nanoseconds, channel, data in part.messages(channels, start, stop):
                    is_compressed = data[:4] == ZSTD_MAGIC and not self.is_ros1
                    yield nanoseconds / 1e9, channel, zstd.decompress(data) if is_compressed else data

    def _loss(self, file: Path, part: Part) -> str:
        if not part.counts:
            return f"{file.name} is cut short or damaged, and not one message of it is whole"
        first, last = ((time - self.first) / 1e9 for time in (part.first, part.last))
        saved = f"{part.counts.total()} messages, from {first:.1f} s to {last:.1f} s of the recording"
        return f"{file.name} is cut short: what is whole of it was read, which is {saved}"


def first_part(path: Path) -> Path | None:
    """The first file of a split recording, if the path is a later one."""
    name, number = _split_order(path)
    if not (number and path.is_file() and (path.parent / "metadata.yaml").exists()):
        return None
    first = min((file for file in path.parent.iterdir() if _split_order(file)[0] == name), key=_split_order)
    return first if first != path else None


def _files_of(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    metadata = path / "metadata.yaml"
    if path.is_file():
        files = [path]
    elif metadata.exists():
        try:
            names = read_yaml(metadata)["rosbag2_bagfile_information"]["relative_file_paths"]
            files = [path / Path(name).name for name in names]
        except (KeyError, TypeError) as error:
            raise InputError(f"{metadata} lists no files: remove it, and the folder's own are read") from error
    else:
        files = sorted((file for file in path.iterdir() if STORAGE_NAME.fullmatch(file.name)), key=_split_order)
        if len({_split_order(file)[0] for file in files}) > 1:
            raise InputError(f"{path}: it holds more than one recording: name the files one by one")
    if not files or not all(STORAGE_NAME.fullmatch(file.name) for file in files):
        raise InputError(f"{path}: this is not a bag; give a ROS 2 bag's folder, or a .mcap, .db3 or .bag file")
    if absent := [file.name for file in files if not file.exists()]:
        raise InputError(f"{path}: it lacks {', '.join(absent)}, which its metadata.yaml lists")
    return files


def _split_order(file: Path) -> tuple[str, int]:
    """The recording's name and the part's number: run_2.mcap comes before run_10.mcap."""
    part = re.fullmatch(r"(.*)_(\d+)(\.\w+)(\.zstd)?", file.name)
    return (part[1] + part[3], int(part[2])) if part else (file.name, 0)


@contextmanager
def _blaming(file: Path) -> Iterator[None]:
    """A damaged file fails in the reader, in sqlite, in a decompressor or in struct, each with its own error."""
    try:
        yield
    except (InputError, OSError):
        raise
    except Exception as error:
        raise InputError(f"{file} is damaged: {error}") from error
