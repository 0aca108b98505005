import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from drive_stack.core.errors import InputError
from drive_stack.datasets.track_sources import Setting
from drive_stack.datasets.track_tables import read_track_table
from drive_stack.maps.lane_map import Lane, LaneMap
from drive_stack.offline.predict import predict_file, predict_table
from drive_stack.prediction.parameters import PredictorParameters

PARAMETERS = PredictorParameters(device="cpu")


def track(case, name, speed, frames=range(30), **columns):
    """A car that heads north and passes (50, 0) in frame 29."""
    frames = np.array(frames)
    place = {"timestamp_ms": 100 * frames, "x": 50.0, "y": speed * (frames - 29) / 10}
    return pd.DataFrame({"case_id": case, "track_id": name, **place, **columns})


@pytest.fixture
def saved(tmp_path):
    def save(*tracks):
        pd.concat(tracks).to_csv(tmp_path / "tracks.csv", index=False)
        return tmp_path / "tracks.csv"

    return save


def likeliest(forecasts, time):
    return forecasts[(forecasts["mode"] == 0) & (forecasts["time"] == time)]


def test_each_case_is_forecast_from_its_own_last_frame(saved):
    table = saved(track(1, "a", 10), track(2, "a", 5, range(10)), track(1, "gone", 3, range(15)))
    ahead = likeliest(predict_file(table, None, PARAMETERS).forecasts, 1.0)
    assert ahead[["case_id", "track_id"]].to_numpy().tolist() == [[1, "a"], [2, "a"]]
    np.testing.assert_allclose(ahead[["x", "y"]], [[50, 10], [50, -5]], atol=0.4)


def test_only_marked_tracks_are_forecast(saved):
    table = saved(track(1, 1, 10, track_to_predict=0), track(1, 2, 4, track_to_predict=1))
    assert set(predict_file(table, None, PARAMETERS).forecasts["track_id"]) == {2}


def test_a_single_frame_takes_its_speed_from_the_table(saved):
    forecasts = predict_file(saved(track(1, 1, 0, [29], vx=-12.0, vy=0.0)), None, PARAMETERS).forecasts
    assert likeliest(forecasts, 1.0)["x"].item() == pytest.approx(38, abs=1.5)


def test_a_map_in_other_coordinates_is_refused(saved):
    line = np.array([[4e5, 5e6], [4e5, 5.0001e6]])
    with pytest.raises(InputError, match="coordinates"):
        predict_table(read_track_table(saved(track(1, 1, 10))), LaneMap({1: Lane(1, line, line, line)}), PARAMETERS)


def test_the_map_of_a_setting_is_used(saved, tmp_path):
    with pytest.raises((InputError, OSError), match=r"absent\.osm"):
        predict_file(saved(track(1, 1, 10)), None, PARAMETERS, Setting(tmp_path / "absent.osm"))


def test_the_command_writes_forecasts_a_summary_and_a_report_in_which_ids_stay_text(saved, tmp_path):
    table = saved(track("<b>case</b>", "<img src=x>", 10))
    command = [sys.executable, "-c", "from drive_stack.cli.main import main; main()", "predict", table, "-o", tmp_path]
    subprocess.run(command, check=True)
    forecasts = pd.read_parquet(tmp_path / "tracks" / "forecasts.parquet")
    assert " ".join(forecasts) == "case_id track_id mode probability time x y sigma_x sigma_y correlation"
    np.testing.assert_allclose(forecasts.groupby("time")["probability"].sum(), np.ones(61))
    assert json.loads((tmp_path / "tracks" / "summary.json").read_text())["tracks_forecast"] == 1
    page = (tmp_path / "tracks" / "report.html").read_text()
    assert "&lt;b&gt;case" in page
    assert "img src=x>" not in page


def test_real_tracks_are_forecast_far_better_than_by_constant_velocity(data):
    from drive_stack.datasets.map_files import read_map

    folder = data / "traffic" / "argoverse1"
    table = read_track_table(folder / "pittsburgh_validation.parquet")
    past = table.groupby("case_id")["timestamp_ms"].rank(method="dense") <= 20
    forecasts = predict_table(table[past], read_map(folder / "pittsburgh.osm"), PARAMETERS).forecasts
    ends = (forecasts.loc[forecasts["time"] == 3, ["x", "y"]].to_numpy() @ [1, 1j]).reshape(-1, 6)
    true = (table.loc[table["track_to_predict"], ["x", "y"]].to_numpy() @ [1, 1j]).reshape(-1, 50)
    steady = true[:, 19] + 6 * (true[:, 19] - true[:, 14])
    assert np.abs(ends - true[:, -1:]).min(axis=1).mean() < 0.35 * np.abs(steady - true[:, -1]).mean()
