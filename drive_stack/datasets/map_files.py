"""Any map file as a LaneMap."""

import csv
from pathlib import Path

from drive_stack.core.errors import InputError
from drive_stack.core.geodesy import MapPlane
from drive_stack.maps.lane_map import LaneMap
from drive_stack.maps.lanelet2 import read_lanelet2
from drive_stack.maps.projections import Origin, centred
from drive_stack.maps.sumo_network import read_sumo_network
from drive_stack.maps.xml_file import read_xml

RECORDING_INFO = "meta_data.csv"  # of the TAF-BW data set
EQUATOR_RADIUS = 6378137.0  # m


def read_map(path: Path, plane: MapPlane | None = None, *, for_tracks: bool = False) -> LaneMap:
    """A Lanelet2, CommonRoad or SUMO map. `plane` serves where the map's own files do not say where it lies.

    A map of latitudes and longitudes with no origin from anywhere is laid out about its first point. That is right for
    a vehicle, which is localised in the map's plane. Recorded tracks have an origin of their own, so `for_tracks`
    refuses such a map.
    """
    root = read_xml(path)
    if root.tag == "osm":
        return read_lanelet2(root, path, plane or _recording_plane(path.with_name(RECORDING_INFO)), for_tracks)
    if root.tag == "commonRoad":
        from drive_stack.datasets import commonroad

        return commonroad.lane_map(commonroad.open_file(root, path)[0], plane)
    if root.tag == "net":
        return read_sumo_network(root, path, plane)
    raise InputError(f"{path} is not a Lanelet2, CommonRoad or SUMO map: its root element is <{root.tag}>")


def _recording_plane(path: Path) -> MapPlane | None:
    """TAF-BW's tracks are in a spherical Mercator that is true to scale at the recording's origin."""
    if not path.exists():
        return None
    row = next(csv.DictReader(path.read_text("utf-8-sig", errors="replace").splitlines()), {})
    try:
        origin = Origin(float(row["originLat"]), float(row["originLon"]))
    except KeyError:
        return None
    except (TypeError, ValueError) as error:
        raise InputError(f"{path}: originLat and originLon must be numbers") from error
    return centred(f"+proj=merc +lat_ts={origin.latitude!r} +R={EQUATOR_RADIUS}", origin)
