import numpy as np
import pytest

from drive_stack.datasets.map_files import read_map
from drive_stack.maps.junctions import TOUCHING, Junctions
from drive_stack.maps.lane_map import Lane, LaneMap, Sign, StopLine
from drive_stack.simulation.scenario import SHIPPED


def conflicts(junctions, lane):
    return {conflict.stretches[0][0].id: conflict for conflict in junctions.layout(lane).conflicts}


def town(mirrored=False, lights=True):
    lanes, flip = read_map(SHIPPED / "town.osm").lanes, np.array([1, -1 if mirrored else 1])
    for key, lane in lanes.items():
        line = StopLine(np.array([lane.left[-1], lane.right[-1]]) * flip, str(key))
        stop_line = line if lights and len(lane.successors) > 1 else None
        lanes[key] = Lane(
            key, lane.centre * flip, lane.left * flip, lane.right * flip, lane.successors, stop_line=stop_line
        )
    return Junctions(LaneMap(lanes))


def test_where_the_map_has_no_rules_none_are_guessed():
    met = conflicts(town(lights=False), 1120)
    assert len(met) > 3
    assert not any(conflict.gives_way for conflict in met.values())


@pytest.mark.parametrize("mirrored", [False, True], ids=["right-hand", "left-hand"])
def test_at_lights_a_turn_across_the_road_gives_way_on_either_side_of_driving(mirrored):
    junctions = town(mirrored)
    across, straight, near = 1120, 1310, 1320  # from the west to the north; from the east to the west and the north
    assert conflicts(junctions, across)[straight].gives_way
    assert conflicts(junctions, across)[near].gives_way
    assert conflicts(junctions, across)[near].merges
    assert not conflicts(junctions, straight)[across].gives_way
    assert not conflicts(junctions, near)[across].gives_way
    assert {1130, 1140, 102, 201}.isdisjoint(conflicts(junctions, across))


def test_a_conflict_lies_where_the_lanes_cross_and_knows_how_far_its_traffic_has_to_go():
    conflict = conflicts(Junctions(read_map(SHIPPED / "avenue.osm")), 311321)[121131]
    assert conflict.gives_way
    np.testing.assert_allclose(conflict.places[1:], 151.75 + 1j * (-1.75 + TOUCHING * np.array([-1, 1])), atol=0.5)
    to_go = conflict.distance_to_go(np.array([100 - 1.75j, 100 - 5.25j, 100 - 1.75j]), np.array([1, 1, -1]))
    np.testing.assert_allclose(to_go, [51.75 - TOUCHING, np.nan, np.nan], atol=0.6)


@pytest.mark.parametrize(
    ("name", "lights", "signs"),
    [
        ("autoware_core/lanelet2_map.osm", 7, set()),
        ("autoware_core/intersection/lanelet2_map.osm", 15, set()),
        ("fzi/mapping_example.osm", 6, {Sign.YIELD}),
        ("kashiwanoha/lanelet2_map.osm", 1, {Sign.STOP}),
    ],
)
def test_real_maps_have_their_lights_and_signs_at_their_lanes_and_never_two_that_wait_for_each_other(
    data, name, lights, signs
):
    lane_map = read_map(data / "maps" / name)
    junctions, posted = Junctions(lane_map), [lane for lane in lane_map.lanes.values() if lane.stop_line]
    assert (len(lane_map.lights), {lane.stop_line.sign for lane in posted} - {Sign.NONE}) == (lights, signs)
    assert all(np.abs(lane.centre @ [1, 1j] - junctions.layout(lane.id).line).min() < 20 for lane in posted)
    waits = {(key, other) for key in lane_map.lanes for other, at in conflicts(junctions, key).items() if at.gives_way}
    assert waits
    assert not waits & {pair[::-1] for pair in waits}
