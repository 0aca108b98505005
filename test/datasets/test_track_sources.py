import json
import shutil

import numpy as np
import pandas as pd
import pytest

from drive_stack.bags.definitions import new
from drive_stack.bags.writer import BagWriter
from drive_stack.core.errors import InputError
from drive_stack.core.frames import FrameNames
from drive_stack.core.planar import Pose, yaw_quaternion
from drive_stack.core.state import Motion
from drive_stack.core.traffic import AgentClass, Tracks
from drive_stack.datasets.bag_tracks import open_bag, read_bag_tracks
from drive_stack.datasets.track_sources import Setting, cases_of, read_past, read_pieces
from drive_stack.datasets.track_tables import read_track_table
from drive_stack.messages.state import odometry_message
from drive_stack.messages.traffic import tracks_message
from drive_stack.simulation import scenario_file

START = 1.7e9  # s
MAP_FROM_ODOM = Pose(690_000, 5_330_000, 1.0)


def table(cases=6):
    case, track, frame = np.indices((cases, 2, 10)).reshape(3, -1)
    return pd.DataFrame({"case_id": case, "track_id": track, "timestamp_ms": 100 * frame, "x": frame, "y": 4 * track})


@pytest.mark.parametrize("name", ["tracks.csv", "tracks.parquet"])
def test_a_large_table_is_read_in_pieces_of_whole_cases(tmp_path, name):
    getattr(table(), f"to_{name.split('.')[1]}")(tmp_path / name, index=False)
    pieces = [piece.table for piece in read_pieces(tmp_path / name, Setting(), rows=27)]
    assert {len(piece) for piece in pieces} <= {20, 40}
    pd.testing.assert_frame_equal(pd.concat(pieces, ignore_index=True), read_track_table(tmp_path / name))


def test_a_case_that_is_scattered_over_a_large_table_is_refused(tmp_path):
    table().iloc[[*range(1, 120), 0]].to_csv(tmp_path / "tracks.csv", index=False)
    with pytest.raises(InputError, match=r"line 121: case_id '0' .* sort by case_id"):
        list(read_pieces(tmp_path / "tracks.csv", Setting(), rows=27))


def test_a_tables_map_is_the_one_beside_it_whose_name_starts_its_own(tmp_path):
    shutil.copy(scenario_file.__file__.replace("scenario_file.py", "scenarios/town.osm"), tmp_path / "town_2.osm")
    (tmp_path / "town.osm").write_text("not this one")
    for name in ("town_2_train.csv", "village.csv"):
        table().to_csv(tmp_path / name, index=False)
    assert read_past(tmp_path / "town_2_train.csv", Setting()).lane_map.lanes
    assert read_past(tmp_path / "village.csv", Setting()).lane_map is None
    assert read_past(tmp_path / "village.csv", Setting(tmp_path / "town_2.osm")).lane_map.lanes


def test_size_and_class_are_known_from_the_row_that_first_gives_them(tmp_path):
    rows = "track_id,timestamp_ms,x,y,length,agent_type\na,0,0,0,,\na,100,1,0,4,car\na,200,2,0,,\nb,0,9,9,,\n"
    (tmp_path / "tracks.csv").write_text(rows)
    observations = cases_of(read_track_table(tmp_path / "tracks.csv"))[0].observations
    assert observations.size[:, 0].tolist() == [0, 4, 4, 0]
    assert observations.classes.tolist() == [0, AgentClass.VEHICLE, AgentClass.VEHICLE, 0]


def test_argoverse_2_scenes_give_their_tracks_lanes_and_focal_track(data):
    folder = data / "traffic" / "argoverse2"
    scene = sorted(folder.glob("*/"))[1]
    raw, archive = pd.read_parquet(*scene.glob("*.parquet")), json.loads(next(scene.glob("*.json")).read_text())
    pieces = list(read_pieces(folder, Setting()))
    assert len(pieces) == 8
    (whole, lane_map, _), past = pieces[1], read_past(scene, Setting()).table
    assert (len(whole), past["timestamp_ms"].max()) == (len(raw), 4900)
    assert whole.loc[whole["track_to_predict"], "track_id"].unique().tolist() == [raw["focal_track_id"][0]]
    assert len(lane_map.crosswalks) == len(archive["pedestrian_crossings"])
    cases, labels = cases_of(whole)
    assert labels["track_id"][cases.is_ego].tolist() == ["AV"]
    ego = whole.loc[whole["track_id"] == "AV", ["x", "y"]].to_numpy()
    centres = np.concatenate([lane.centre for lane in lane_map.lanes.values()])
    assert np.linalg.norm(ego[:, None] - centres, axis=-1).min(axis=1).max() < 2


def record(path, frame="base_link", odometries=("odometry", "local_odometry"), times=range(20), jump=0.0):
    """We drive along odom's x at 10 m/s, past a car that is parked at (30, -3) and never keeps its id."""
    with BagWriter(path) as bag:
        for step, time in enumerate(0.1 * np.array(times)):
            here = Pose(10 * time, 0, 0)
            for name in odometries:
                x, y, yaw = here if name == "local_odometry" else MAP_FROM_ODOM.compose(here)
                motion = Motion(START + time, (x, y, 0), yaw_quaternion(yaw), (10, 0, 0), (0, 0, 0))
                bag.write(f"localization/{name}", odometry_message(new, motion, "odom", "base_link"), START + step)
            frame_from_odom = MAP_FROM_ODOM if frame == "map" else here.inverse()
            x, y, yaw = frame_from_odom.compose(Pose(30 + jump * (step > 9), -3, 0))
            box = np.array([[x, y, 0]]), np.array([yaw_quaternion(yaw)]), np.array([[4.0, 2]]), np.array([1])
            tracks = Tracks(START + time, frame, ["kept" if jump else f"id {step}"], *box)
            bag.write("perception/tracks", tracks_message(new, tracks), START + step + 0.5)
    return path


def read_bag(path, on_map, rows=None):
    with open_bag(path) as bag:
        return list(read_bag_tracks(bag, FrameNames(), on_map, rows))


@pytest.mark.parametrize(
    ("frame", "odometries", "on_map"),
    [
        ("base_link", ("odometry", "local_odometry"), True),
        ("base_link", ("local_odometry",), False),
        ("base_link", ("odometry",), True),
        ("map", (), True),
    ],
)
def test_a_parked_car_in_a_bag_is_one_track_that_stands(tmp_path, frame, odometries, on_map):
    [tracks] = read_bag(record(tmp_path / "drive.mcap", frame, odometries), on_map)
    parked, wanted = tracks[tracks["track_to_predict"]], (MAP_FROM_ODOM if on_map else Pose()).compose(Pose(30, -3, 0))
    assert set(tracks["track_id"]) == ({"0", "AV"} if odometries else {"0"})
    np.testing.assert_allclose(parked[["x", "y", "psi_rad"]], np.tile(wanted, (20, 1)), atol=1e-4, rtol=0)


def test_a_box_that_jumps_in_a_bag_takes_its_history_along(tmp_path):
    [tracks] = read_bag(record(tmp_path / "drive.mcap", jump=3.0), on_map=False)
    np.testing.assert_allclose(tracks.loc[tracks["track_to_predict"], "x"], np.full(20, 33), atol=1e-4)


def test_a_bag_is_read_in_pieces_and_starts_a_new_case_when_time_goes_back(tmp_path):
    pieces = read_bag(record(tmp_path / "drive.mcap", times=[*range(10), *range(10)]), on_map=False, rows=14)
    assert [len(piece) for piece in pieces] == [14, 14, 12]
    assert pd.concat(pieces)["case_id"].value_counts().to_dict() == {0: 20, 1: 20}


def test_a_bag_whose_tracks_cannot_be_placed_is_refused_with_what_it_lacks(tmp_path):
    with pytest.raises(InputError, match=r"odometry.*'base_link': record /localization/odometry"):
        read_bag(record(tmp_path / "drive.mcap", odometries=()), on_map=False)
