"""The map frame's place on the Earth."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pyproj import Proj


@dataclass(frozen=True)
class MapPlane:
    """A conformal projection, less an offset. Coordinates may be numbers or arrays; angles of place are degrees."""

    projection: str  # a PROJ string
    east: float = 0.0  # m, the projected coordinates of the map frame's origin
    north: float = 0.0
    altitude: float = 0.0  # m above the ellipsoid at z = 0

    @classmethod
    def about(cls, latitude: float, longitude: float, altitude: float = 0.0) -> "MapPlane":
        """The local east-north-up plane with its origin at a place."""
        return cls(f"+proj=tmerc +lat_0={latitude:.12f} +lon_0={longitude:.12f} +ellps=WGS84", altitude=altitude)

    @cached_property
    def _proj(self) -> Proj:
        return Proj(self.projection)

    def to_map(self, latitude: Any, longitude: Any) -> tuple[Any, Any]:
        east, north = self._proj(longitude, latitude)
        return east - self.east, north - self.north

    def to_geodetic(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Latitude and longitude."""
        longitude, latitude = self._proj(x + self.east, y + self.north, inverse=True)
        return latitude, longitude

    def east_yaw(self, latitude: float, longitude: float) -> float:
        """The yaw of true east in the map frame at a place: the grid convergence, in radians."""
        return math.radians(self._proj.get_factors(longitude, latitude).meridian_convergence)
