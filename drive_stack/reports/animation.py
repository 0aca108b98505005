"""The bird's-eye animation of a drive: what templates/animation.js draws, as compact JSON."""

import json
from collections import defaultdict

import numpy as np
import pandas as pd
import shapely
from markupsafe import Markup

from drive_stack.core.arrays import Array
from drive_stack.core.polylines import resample
from drive_stack.maps.lane_map import Lane, LaneMap, StopLine
from drive_stack.reports.page import render
from drive_stack.simulation.drive import Drive, Sketch
from drive_stack.simulation.verdict import road_surface

FRAME = 0.1  # s between the poses that the script interpolates
REACH = 150.0  # m from the car's track within which the map is drawn
SKETCH_REACH = 60.0  # m from the car within which forecasts are drawn
LEAST_SKETCH = 0.5  # m; a shorter line would hide under its box
TOLERANCE = 0.02  # m, to which the map's lines are simplified
CROSSING_AREA = 2.0  # m² that two lanes must share to count as crossing
DIGITS = 2

Rows = list[list[float]]


def animation(drive: Drive) -> Markup:
    scenario, vehicle = drive.scenario, drive.vehicle
    track = shapely.MultiPoint(drive.ego[["x", "y"]].to_numpy()[::100]).buffer(REACH)
    near = {name: lane for name, lane in scenario.lane_map.lanes.items() if track.intersects(_line(lane.centre))}
    paved = [outline for outline in scenario.lane_map.paved if track.intersects(_line(outline))]
    polygons = shapely.get_parts(road_surface(LaneMap(near, paved=paved)))
    data = {
        "road": [_points(ring) for ring in shapely.get_rings(polygons)],
        **_markings(near),
        "crosswalks": [_corners(outline) for outline in scenario.lane_map.crosswalks],
        "stop_lines": _stop_lines(near),
        "lights": {
            name: [(round(time, DIGITS), colour.name) for time, colour in changes]
            for name, changes in drive.colours.items()
        },
        "stops": drive.stops,
        "goal": [_points(_line(np.array(target.region))) for target in scenario.goal.targets if target.region],
        "size": [vehicle.length, vehicle.width],
        "ego": _rows(drive.ego[["time", "x", "y", "yaw", "speed"]]),
        "estimates": _rows(drive.estimates[["time", "x", "y", "yaw", "error"]]),
        "agents": _agents(drive),
        "forecasts": [_sketch(sketch, drive.ego) for sketch in drive.forecasts],
        "plans": [_sketch(sketch, drive.ego) for sketch in drive.plans],
        "outages": drive.outages,
        "failure": drive.verdict.failure,
    }
    return render("animation.html", data=json.dumps(data, separators=(",", ":")))


def _line(points: Array) -> shapely.LineString:
    return shapely.LineString(points)


def _points(line: shapely.Geometry) -> Rows:
    return shapely.get_coordinates(line.simplify(TOLERANCE)).round(DIGITS).tolist()


def _corners(outline: Array) -> Rows:
    return _points(shapely.oriented_envelope(_line(outline)))[:4]


def _markings(lanes: dict[int, Lane]) -> dict[str, list[Rows]]:
    """Dashed lines where a car may cross and solid ones where it may not, but none within junctions."""
    areas = shapely.make_valid(np.array([shapely.Polygon(lane.outline) for lane in lanes.values()], object))
    first, second = shapely.STRtree(areas).query(areas)
    crossing = set(
        first[(first != second) & (shapely.area(shapely.intersection(areas[first], areas[second])) > CROSSING_AREA)]
    )
    solid: list[Rows] = []
    dashed: list[Rows] = []
    for place, lane in enumerate(lanes.values()):
        bounds = [_line(lane.left), _line(lane.right)]
        for name in (lane.left_neighbour, lane.right_neighbour, lane.oncoming):
            if name in lanes and bounds:
                shared = bounds.pop(int(shapely.distance(bounds, _line(lanes[name].centre)).argmin()))
                if lane.id < name and place not in crossing:
                    dashed.append(_points(shared))
        if place not in crossing:
            solid += map(_points, bounds)
    return {"solid": solid, "dashed": dashed}


def _stop_lines(lanes: dict[int, Lane]) -> list[dict[str, object]]:
    """Where several lights share a line, each gets a part of it."""
    sharing: dict[bytes, dict[str, StopLine]] = defaultdict(dict)
    for line in (lane.stop_line for lane in lanes.values() if lane.stop_line):
        sharing[line.ends.tobytes()][line.light] = line
    return [
        {
            "ends": resample(line.ends, len(lines) + 1)[::-1][place : place + 2].round(DIGITS).tolist(),
            "light": light,
            "sign": line.sign.name,
        }
        for lines in sharing.values()
        for place, (light, line) in enumerate(lines.items())
    ]


def _rows(table: pd.DataFrame) -> Rows:
    """One row for each frame, and the last."""
    table = table.dropna()
    kept = ~(table.time / FRAME + 1e-3).astype(int).duplicated() | (table.time == table.time.max())
    return table[kept].round(DIGITS + 1).to_numpy().tolist()


def _agents(drive: Drive) -> list[dict[str, object]]:
    """Each with rows of time, x, y, yaw, length and width."""
    interval = drive.scenario.interval
    rows: dict[int, Rows] = defaultdict(list)
    for frame in sorted({*range(0, len(drive.traffic), max(round(FRAME / interval), 1)), len(drive.traffic) - 1}):
        agents, boxes = drive.traffic[frame]
        for agent, box in zip(agents.tolist(), boxes.round(DIGITS).tolist(), strict=True):
            row = [round(frame * interval, DIGITS), *box]
            if len(rows[agent]) > 1 and rows[agent][-2][1:] == rows[agent][-1][1:] == box:
                rows[agent].pop()  # standing still takes two rows, however long
            rows[agent].append(row)
    return [
        {
            "name": drive.agents[agent].name,
            "kind": drive.agents[agent].kind.name,
            "hit": agent == drive.verdict.agent,
            "rows": rows[agent],
        }
        for agent in rows
    ]


def _sketch(sketch: Sketch, ego: pd.DataFrame) -> list[object]:
    """The time, then for each line its weight in per cent, its first point and its further steps, in decimetres."""
    car = [np.interp(sketch.time, ego.time, ego[axis]) for axis in "xy"]
    lines = sketch.lines
    shown = (np.hypot(*(lines[:, 0] - car).T) < SKETCH_REACH) & (
        np.hypot(*(lines[:, -1] - lines[:, 0]).T) > LEAST_SKETCH
    )
    shown &= np.isfinite(lines).all(axis=(1, 2))
    steps = np.diff((lines[shown] * 10).round(), axis=1, prepend=0).reshape(-1, 2 * lines.shape[1])
    return [round(sketch.time, DIGITS), *np.column_stack([sketch.weights[shown] * 100, steps]).astype(int).tolist()]
