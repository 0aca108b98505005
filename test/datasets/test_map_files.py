import numpy as np
import pandas as pd
import pytest
import shapely

from drive_stack.datasets.map_files import read_map


def read_cars(path):
    return pd.read_csv(path).query("agent_type == 'Car'")


def test_every_recorded_map_is_read_with_lanes_that_join_their_successors(data):
    files = sorted((data / "maps").rglob("*.osm"))
    assert files
    for file in files:
        lanes = read_map(file).lanes
        for lane in lanes.values():
            assert lane.left.shape == lane.centre.shape == lane.right.shape
            assert all(np.allclose(lanes[name].left[0], lane.left[-1], atol=1e-6, rtol=0) for name in lane.successors)


@pytest.mark.parametrize(
    ("map_name", "tracks_name", "read"),
    [
        ("taf_bw/k733/map.osm", "taf_bw/k733/vehicle_tracks_000.csv", read_cars),
        ("argoverse1/pittsburgh.osm", "argoverse1/pittsburgh_validation.parquet", pd.read_parquet),
    ],
)
def test_a_recordings_tracks_lie_on_its_map(data, map_name, tracks_name, read):
    lanes = read_map(data / "traffic" / map_name, for_tracks=True).lanes.values()
    tracks = read(data / "traffic" / tracks_name)[::50]
    centres = shapely.STRtree([shapely.LineString(lane.centre) for lane in lanes])
    assert np.median(centres.query_nearest(shapely.points(tracks.x, tracks.y), return_distance=True)[1]) < 1.5
