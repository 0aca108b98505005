import numpy as np
import pytest

from drive_stack.core.errors import InputError
from drive_stack.datasets.references import read_reference

NORTHWARDS = "t,lat,lon,yaw\n0,48.0000,11,1.57\n1,48.0001,11,1.57\n2,48.0002,11,\n"


def read(tmp_path, text):
    (tmp_path / "reference.csv").write_bytes(text.encode())
    return read_reference(tmp_path / "reference.csv")


@pytest.mark.parametrize(
    "text",
    [
        NORTHWARDS,
        NORTHWARDS + "3,0,0,\n",
        "\ufeff" + NORTHWARDS.replace("\n", "\r\n\r\n").upper(),
        "Longitude, latitude ,stamp,yaw,note\n11,48.0002,2,nan,x\n,,1.5,,\n11,48.0001,1,1.57,\n11,48,0,1.57,\n",
    ],
)
def test_a_reference_is_the_same_however_it_was_saved(tmp_path, text):
    expected = [[0, 48, 11, 1.57, np.nan], [1, 48.0001, 11, 1.57, np.nan], [2, 48.0002, 11, np.nan, np.nan]]
    assert read(tmp_path, text).to_numpy() == pytest.approx(np.array(expected), nan_ok=True, rel=1e-12)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("1.57", "0", "radians anticlockwise from east"),
        ("1.57", "90", "radians anticlockwise from east"),
        ("48.0001", "4800.01", "line 3: latitude '4800.01' is not in degrees"),
        ("\n1,", "\n0,", "line 3: stamp .* another place"),
        ("\n1,", "\n00:01,", "line 3: stamp '00:01' is not a plain number"),
        ("yaw", "speed", "its speed is 0.14 times"),
        ("lat,", "y,", "no column latitude"),
        (",", ";", "with commas between"),
    ],
)
def test_a_reference_that_would_be_misread_is_refused(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=f"reference.csv: .*{cause}"):
        read(tmp_path, NORTHWARDS.replace(old, new))
