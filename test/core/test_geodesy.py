import numpy as np
import pytest
from pyproj import Geod

from drive_stack.core.geodesy import MapPlane


@pytest.mark.parametrize("place", [(48.1, 11.6), (0.0, 179.999), (-60.0, -70.0)])
def test_the_local_plane_keeps_geodesic_distance_and_bearing(place):
    longitude, latitude, _ = Geod(ellps="WGS84").fwd(place[1], place[0], 60, 2000)
    plane = MapPlane.about(*place)
    x, y = plane.to_map(latitude, longitude)
    assert (x, y) == pytest.approx((2000 * np.sin(np.pi / 3), 1000), abs=1e-3)
    assert plane.to_geodetic(x, y) == pytest.approx((latitude, longitude), abs=1e-9)


def test_true_east_turns_away_from_the_grid_off_the_central_meridian():
    plane = MapPlane("+proj=utm +zone=32 +ellps=WGS84")
    east, north = np.subtract(plane.to_map(60, 11.5001), plane.to_map(60, 11.4999))
    assert plane.east_yaw(60, 11.5) == pytest.approx(np.arctan2(north, east), abs=1e-6)
