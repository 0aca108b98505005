"""The points of a Lanelet2 map, placed in the map frame."""

from pathlib import Path

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.core.errors import InputError
from drive_stack.core.geodesy import MapPlane
from drive_stack.maps.projections import Origin, fitted_utm, read_projector_info, utm_about
from drive_stack.maps.xml_file import Element

PROJECTOR_INFO = "map_projector_info.yaml"
NOWHERE = 0.5  # degrees; data sets with no place on Earth draw their maps this near (0, 0), in UTM about that point
Point = tuple[float, float]


def place_points(
    nodes: list[Element], path: Path, given: MapPlane | None, for_tracks: bool
) -> tuple[list[Point], MapPlane | None]:
    """Each node's coordinates, and the plane they are in. What the map's own files say comes before `given`."""
    numbers = np.array([_numbers(node, path) for node in nodes]).reshape(-1, 4)
    geodetic, local = numbers[:, :2], numbers[:, 2:]
    has_geodetic = bool((np.abs(geodetic) <= (90, 180)).all() and np.ptp(geodetic, axis=0).any())
    has_local, info = bool(np.isfinite(local).all()), path.with_name(PROJECTOR_INFO)
    if not has_geodetic and not has_local:
        raise InputError(f"{path}: every node needs lat and lon, or every node the tags local_x and local_y")

    if info.exists():
        stated = read_projector_info(info)
        if stated is None and not has_local:
            raise InputError(f"{info} says Local, but the nodes of {path.name} lack local_x and local_y")
        plane, project = stated or given, stated is not None and has_geodetic
    elif has_local:
        plane, project = (fitted_utm(geodetic, local) if has_geodetic else None) or given, False
    else:
        plane, project = given or _unstated_plane(geodetic, path, for_tracks), True
    points = np.column_stack(plane.to_map(*geodetic.T)) if plane and project else local
    return [(x, y) for x, y in points.tolist()], plane


def _numbers(node: Element, path: Path) -> list[float]:
    """Latitude, longitude, local x and local y; NaN where there is none."""
    tags = {tag.get("k"): tag.get("v") for tag in node}
    try:
        return [
            float(text or "nan") for text in (node.get("lat"), node.get("lon"), *map(tags.get, ("local_x", "local_y")))
        ]
    except ValueError as error:
        raise InputError(f"{path}, line {node.sourceline}: {error}") from error


def _unstated_plane(geodetic: Array, path: Path, for_tracks: bool) -> MapPlane:
    if np.abs(geodetic).max() < NOWHERE:
        return utm_about(Origin(0.0, 0.0))
    if for_tracks:
        raise InputError(
            f"{path} has only latitudes and longitudes, so nothing says where the tracks' origin is on it. "
            f"Put a {PROJECTOR_INFO} beside it, or set map.origin"
        )
    return MapPlane.about(*geodetic[0])
