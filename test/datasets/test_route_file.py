import numpy as np
import pandas as pd
import pytest

from drive_stack.configuration import load_parameters
from drive_stack.core.errors import InputError
from drive_stack.core.geodesy import MapPlane
from drive_stack.core.planar import Pose, yaw_quaternion
from drive_stack.core.state import EgoState, Motion
from drive_stack.core.traffic import Forecasts
from drive_stack.datasets.route_file import read_route
from drive_stack.stack import make_planner, map_plane

PLANE = MapPlane.about(48.0, 11.0)


@pytest.fixture
def states(tmp_path):
    """Writes a drive to the north, which first backs 2 m out and stands, and stands again half way."""

    def write(alter=lambda table: table, **options):
        speed = np.repeat([-1.0, 0.0, 4.0, 0.0, 4.0], [20, 10, 50, 30, 50])
        north = np.cumsum(speed) * 0.1 + np.random.default_rng(0).normal(0, 0.05, len(speed)) * (speed == 0)
        latitude, longitude = PLANE.to_geodetic(0 * north, north)
        table = pd.DataFrame({"x": 0.0, "latitude": latitude, "longitude": longitude, "yaw": np.pi / 2, "speed": speed})
        alter(table).to_csv(tmp_path / "states.csv", index=False, **options)
        return tmp_path / "states.csv"

    return write


@pytest.mark.parametrize("options", [{}, {"encoding": "utf-8-sig", "lineterminator": "\r\n"}])
def test_gives_the_bodys_centre_on_the_forward_part_in_any_map_frame(states, options):
    route, elsewhere = read_route(states(**options)), MapPlane.about(48.0, 12.0)
    centres = PLANE.to_geodetic(np.zeros(100), -2 + 0.4 * np.arange(1, 101) + 1.5)
    np.testing.assert_allclose(route.points(elsewhere, 1.5).T, elsewhere.to_map(*centres), atol=1e-3)
    np.testing.assert_allclose(route.points(route.plane, 0.0)[0], 0, atol=1e-6)


@pytest.mark.parametrize(
    ("alter", "message"),
    [
        (lambda table: table.drop(columns="latitude"), "needs one column each of latitude"),
        (lambda table: table.assign(latitude=np.nan), "a drive with GNSS"),
        (lambda table: table.head(0), "no forward motion"),
        (lambda table: table.assign(speed="fast"), "line 2"),
        (lambda table: table.drop(range(35, 150)), "a gap of"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(states, alter, message):
    with pytest.raises(InputError, match=message):
        read_route(states(alter))


def test_the_stack_drives_it_without_a_map_in_a_frame_about_its_start(states):
    vehicle = {"wheelbase": 2.6, "length": 4.5, "width": 1.8, "rear_overhang": 0.9}
    given = {f"vehicle.{name}": value for name, value in vehicle.items()} | {"planner.route": str(states())}
    parameters = load_parameters(overrides=given)
    planner, (x, y) = make_planner(parameters, None, None), map_plane(parameters, None).to_map(48.0, 11.0)
    motion = Motion(0.0, (x, y, 0.0), yaw_quaternion(np.pi / 2), (4.0, 0.0, 0.0), (0.0, 0.0, 0.0))
    planner.observe(EgoState(motion, Pose()))
    shapes = (0,), (0, 1), (0, 1, 1, 2), (0, 1, 1, 2), (0, 1, 1), (0, 1, 1), (0, 2), (0,)
    plan = planner.plan(Forecasts(0.0, np.zeros(1), *map(np.zeros, shapes)))
    assert y == pytest.approx(1.6, abs=0.01)
    np.testing.assert_allclose(plan.x, 0, atol=0.01)
    np.testing.assert_allclose(plan.speed, 4, atol=0.05)
