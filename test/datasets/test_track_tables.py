import pandas as pd
import pytest

from drive_stack.core.errors import InputError
from drive_stack.core.traffic import AgentClass
from drive_stack.datasets.track_tables import read_track_table

CLEAN = "track_id,timestamp_ms,agent_type,x,y,length\n7,0,car,1.5,2,4.5\n7,100,car,2.5,2,\n8,0,Bicycle,9,-3,1.8\n"


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "tracks.csv").write_bytes(text.encode())
        return read_track_table(tmp_path / "tracks.csv")

    return read_text


def test_csv_and_parquet_give_the_same_table(read, tmp_path):
    table = read(CLEAN)
    assert table["x"].tolist() == [1.5, 2.5, 9]
    assert table["agent_type"].tolist() == [AgentClass.VEHICLE, AgentClass.VEHICLE, AgentClass.CYCLIST]
    pd.read_csv(tmp_path / "tracks.csv").to_parquet(tmp_path / "tracks.parquet")
    pd.testing.assert_frame_equal(read_track_table(tmp_path / "tracks.parquet"), table)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("7,", "7.0,").replace(",", ", ").upper() + "  \n",
        CLEAN.replace("\n", ",\n") + "\n,,,,,,\n",
        CLEAN + "7,0,car,1.5,2,4.5\n7,200,car,,,4.5\n",
    ],
    ids=["Windows", "typed", "empty cells", "a repeated row and one without a position"],
)
def test_a_file_as_people_save_it_gives_the_same_table(read, text):
    pd.testing.assert_frame_equal(read(text), read(CLEAN))


def test_ids_stay_as_they_are_written(read):
    assert read(CLEAN.replace("\n8,", "\n007,") + "NA,0,car,0,0,4\n")["track_id"].tolist() == ["007", "7", "7", "NA"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "CSV"),
        (CLEAN.replace(",x,", ",east,"), "no column x"),
        (CLEAN.replace("length", "x"), "x appears twice"),
        (CLEAN.replace("2.5", '"2,5"'), "line 3: x '2,5'"),
        (CLEAN.replace("7,100", "7,0"), "line 3: track_id '7' has two different rows"),
        (CLEAN.replace("7,100", "7,0.1"), "milliseconds"),
        (CLEAN.replace("8,0", ",0"), "line 4: track_id"),
        (CLEAN + "Total,180300,,13,1,6.3\n", "line 5: timestamp_ms '180300' stands alone"),
        (CLEAN.splitlines()[0], "no row"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
