import sqlite3
from contextlib import closing, suppress

import pytest
from mcap.reader import make_reader
from mcap.writer import CompressionType, IndexType, Writer
from rosbags import rosbag2

from drive_stack.bags.definitions import new, serialize, typestore
from drive_stack.bags.parts import zstd
from drive_stack.bags.reader import Bag
from drive_stack.core.errors import InputError
from drive_stack.core.sensors import GnssFix
from drive_stack.messages.sensors import fix_message

KIND = "sensor_msgs/msg/NavSatFix"
FIXES = [GnssFix(100.0 + index, "gnss", 48 + index / 7e4, 11.0, 500.0, (1.0, 1.0, 4.0)) for index in range(600)]
RECORDS = [(int(fix.stamp) * 10**9, bytes(serialize(fix_message(new, fix)))) for fix in FIXES]


def write_mcap(file, records=RECORDS, profile="ros2", **options):
    with file.open("wb") as stream:
        writer = Writer(stream, chunk_size=4096, **options)
        writer.start(profile)
        channel = writer.register_channel("/fix", "cdr", writer.register_schema(KIND, "ros2msg", b""))
        for time, data in records:
            writer.add_message(channel, time, data, time)
        writer.finish()
    return file


def write_sqlite(folder):
    with rosbag2.Writer(folder, version=8) as writer:
        connection = writer.add_connection("/fix", KIND, typestore=typestore())
        for time, data in RECORDS:
            writer.write(connection, time, data)
    return next(folder.glob("*.db3"))


def cut(file, zeros=False):
    content = file.read_bytes()
    kept = content[: len(content) * 7 // 10]
    file.write_bytes(kept.ljust(len(content) if zeros else 0, b"\0"))
    return len(kept)


def read(path):
    """The values and the warning. Reading must leave every file as it was."""
    folder = path if path.is_dir() else path.parent
    before = {file: file.read_bytes() for file in folder.iterdir() if file.is_file()}
    with Bag(path) as bag:
        result = list(bag.values()), bag.warning
    assert {file: file.read_bytes() for file in folder.iterdir() if file.is_file()} == before
    return result


@pytest.mark.parametrize("zeros", [False, True])
@pytest.mark.parametrize("compression", CompressionType)
def test_a_cut_mcap_gives_every_whole_chunk_and_states_the_span(tmp_path, compression, zeros):
    file = write_mcap(tmp_path / "run.mcap", compression=compression, enable_crcs=False)
    with file.open("rb") as stream:
        chunks = make_reader(stream).get_summary().chunk_indexes
    size = cut(file, zeros)
    last = max(chunk.message_end_time for chunk in chunks if chunk.chunk_start_offset + chunk.chunk_length <= size)
    count = last // 10**9 - 99
    values, warning = read(file)
    assert values == FIXES[:count]
    assert f"{count} messages, from 0.0 s to {count - 1}.0 s" in warning


@pytest.mark.parametrize(
    "write", [lambda folder: write_mcap(folder / "run.mcap"), lambda folder: write_sqlite(folder / "a")]
)
def test_wherever_a_file_is_cut_it_gives_a_beginning_and_says_so_or_is_refused(tmp_path, write):
    file = write(tmp_path)
    content = file.read_bytes()
    for size in (3, 8, 30, 100, *range(1000, len(content), len(content) // 9), len(content) - 40, len(content) - 3):
        file.write_bytes(content[:size])
        with suppress(InputError):
            values, warning = read(file)
            assert values == FIXES[: len(values)]
            assert warning or values == FIXES


def test_a_file_that_is_damaged_in_the_middle_is_refused(tmp_path):
    content = bytearray((file := write_mcap(tmp_path / "run.mcap", compression=CompressionType.NONE)).read_bytes())
    content[content.index(RECORDS[300][1]) + 40] ^= 0xFF
    file.write_bytes(content)
    with pytest.raises(InputError, match=r"run\.mcap is damaged: Chunk checksum"):
        read(file)


def test_a_cut_mcap_without_chunks_gives_every_whole_message(tmp_path):
    cut(file := write_mcap(tmp_path / "run.mcap", use_chunking=False))
    values, warning = read(file)
    assert values == FIXES[: len(values)]
    assert len(values) > 415
    assert "cut short" in warning


@pytest.mark.parametrize("options", [{"use_chunking": False}, {"index_types": IndexType.CHUNK}])
def test_a_whole_mcap_without_an_index_is_read_whole_in_any_order(tmp_path, options):
    assert read(write_mcap(tmp_path / "run.mcap", RECORDS[::-1], **options)) == (FIXES[::-1], "")


def test_the_whole_files_of_a_split_bag_survive_a_last_one_that_is_lost(tmp_path):
    write_mcap(tmp_path / "run_0.mcap")
    (tmp_path / "run_1.mcap").touch()
    assert read(tmp_path) == (FIXES, "run_1.mcap is cut short or damaged, and not one message of it is whole")


@pytest.mark.parametrize("packed", [False, True])
def test_a_cut_database_gives_the_rows_before_the_cut(tmp_path, packed):
    file = write_sqlite(tmp_path / "run")
    cut(file)
    if packed:
        file.with_suffix(".db3.zstd").write_bytes(zstd.compress(file.read_bytes()))
    values, warning = read(file.with_suffix(".db3.zstd") if packed else file)
    assert values == FIXES[: len(values)]
    assert len(values) > 300
    assert f"{len(values)} messages" in warning


def test_messages_left_in_a_databases_journal_are_read(tmp_path):
    file = write_sqlite(tmp_path / "run")
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA journal_mode=WAL")
        with database:
            database.execute("INSERT INTO messages (topic_id, timestamp, data) VALUES (1, ?, ?)", RECORDS[0])
        assert read(file) == ([*FIXES, FIXES[0]], "")


def test_what_cannot_be_salvaged_is_refused_with_its_cause(write_bag, tmp_path):
    cut(ros1 := write_bag(tmp_path / "old.bag", [("/fix", fix) for fix in FIXES]))
    (stub := tmp_path / "stub.mcap").write_bytes(write_mcap(stub).read_bytes()[:200])
    (text := tmp_path / "text.mcap").write_text("time,latitude,longitude\n")
    (table := tmp_path / "text.db3").write_text("time,latitude,longitude\n")
    for file, cause in (
        (ros1, "rosbag reindex"),
        (stub, "not one message of it is whole"),
        (table, "not one message of it is whole"),
        (text, "is not an MCAP file"),
        (write_mcap(tmp_path / "ros1.mcap", profile="ros1"), "must hold ROS 2's"),
    ):
        with pytest.raises(InputError, match=cause):
            read(file)
