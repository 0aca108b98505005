import numpy as np
import pytest
import shapely
from pyproj import Proj

from drive_stack.core.errors import InputError
from drive_stack.core.geodesy import MapPlane
from drive_stack.core.polylines import arc_length
from drive_stack.datasets.map_files import read_map
from drive_stack.maps.lane_map import Sign

DASHED = {"type": "line_thin", "subtype": "dashed"}
TOKYO = (35.6762, 139.6503)
ORIGIN = f"map_origin: {{latitude: {TOKYO[0]}, longitude: {TOKYO[1]}}}"


def line(y, start=0, end=20, **tags):
    return ((start, y), (end, y)), tags


@pytest.fixture
def write(tmp_path):
    """Writes lanelets, each (left, right, tags), numbered from 1. `place` gives a point's latitude and longitude."""

    def tagged(tags):
        return "".join(f'<tag k="{key}" v="{value}"/>' for key, value in tags.items())

    def write(*lanelets, place=None, local=True, extra=""):
        nodes, ways, relations = {}, {}, []
        for number, (left, right, tags) in enumerate(lanelets, 1):
            members, tags = "", dict(tags)
            for role, (points, way_tags) in {
                "left": left,
                "right": right,
                "centerline": tags.pop("centre", ((), {})),
            }.items():
                refs = "".join(f'<nd ref="{nodes.setdefault(point, 100 + len(nodes))}"/>' for point in points)
                if points:
                    way = ways.setdefault(refs + tagged(way_tags), 200 + len(ways))
                    members += f'<member type="way" role="{role}" ref="{way}"/>'
            if rule := tags.pop("rule", None):
                members += f'<member type="relation" role="regulatory_element" ref="{rule}"/>'
            relations.append(f'<relation id="{number}">{members}{tagged({"type": "lanelet", **tags})}</relation>')
        text = ""
        for (x, y), number in nodes.items():
            latitude, longitude = place(x, y) if place else ("", "")
            tags = tagged({"local_x": x, "local_y": y}) if local else ""
            text += f'<node id="{number}" lat="{latitude}" lon="{longitude}">{tags}</node>\n'
        text += "".join(f'<way id="{number}">{body}</way>\n' for body, number in ways.items())
        (tmp_path / "map.osm").write_text(f"<osm>\n{text}{''.join(relations)}{extra}</osm>")
        return tmp_path / "map.osm"

    return write


def shifted(projection, east, north):
    return lambda x, y: Proj(projection)(x + east, y + north, inverse=True)[::-1]


def about_tokyo(projection):
    return shifted(projection, *Proj(projection)(*TOKYO[::-1]))


@pytest.mark.parametrize("left", [(0, 20), (20, 0)])
@pytest.mark.parametrize("right", [(0, 20), (20, 0)])
def test_a_lane_runs_so_that_its_left_bound_is_on_the_left_however_the_ways_are_stored(write, left, right):
    lane = read_map(write((line(4, *left), line(0, *right), {}))).lanes[1]
    np.testing.assert_allclose([lane.left, lane.centre, lane.right], [line(4)[0], line(2)[0], line(0)[0]])


def test_bounds_of_unlike_points_are_paired_and_keep_their_corners(write):
    lane = read_map(write(((((0, 4), (10, 6), (20, 4)), {}), line(0), {}))).lanes[1]
    np.testing.assert_allclose(lane.centre, [(0, 2), (10, 3), (20, 2)])


def test_an_explicit_centre_line_is_used(write):
    lane = read_map(write((line(4), line(0), {"centre": line(1, 20, 0)}))).lanes[1]
    np.testing.assert_allclose(lane.centre, line(1)[0])


def test_a_two_way_lanelet_gives_a_lane_each_way_with_its_own_successors(write):
    both = {"one_way": "no"}
    lanes = read_map(write((line(4), line(0), both), (line(4, 20, 40), line(0, 20, 40), both))).lanes
    assert {name: lane.successors for name, lane in lanes.items()} == {1: (2,), 2: (), 3: (), 4: (3,)}
    np.testing.assert_allclose(lanes[3].centre, lanes[1].centre[::-1])


@pytest.mark.parametrize(
    ("between", "to_left", "to_right"),
    [
        (line(4, **DASHED), True, True),
        (line(4, type="line_thin", subtype="solid"), False, False),
        (line(4, type="virtual"), False, False),
        (line(4, type="virtual", lane_change="yes"), True, True),
        (line(4, **DASHED, lane_change="no"), False, False),
        (line(4, type="line_thin", subtype="solid_dashed"), True, False),
        (line(4, 20, 0, type="line_thin", subtype="solid_dashed"), False, True),
        (line(4, **{"lane_change:right": "yes"}), False, True),
    ],
)
def test_lanes_are_neighbours_only_across_a_line_that_may_be_crossed(write, between, to_left, to_right):
    lanes = read_map(write((between, line(0), {}), (line(8), between, {}))).lanes
    assert (lanes[1].left_neighbour == 2, lanes[2].right_neighbour == 1) == (to_left, to_right)


def test_the_oncoming_lane_is_found_in_right_and_left_hand_traffic(write):
    middle = line(4, **DASHED)
    for lanelets in (((middle, line(0), {}), (middle, line(8), {})), ((line(0), middle, {}), (line(8), middle, {}))):
        lanes = read_map(write(*lanelets)).lanes
        assert (lanes[1].oncoming, lanes[2].oncoming, lanes[1].left_neighbour) == (2, 1, None)


def test_only_lanelets_for_cars_become_lanes_and_crosswalks_become_outlines(write):
    kinds = [{}, {"subtype": "walkway"}, {"participant:bicycle": "yes"}, {"subtype": "crosswalk"}]
    lane_map = read_map(write(*((line(4), line(0), tags) for tags in kinds)))
    assert list(lane_map.lanes) == [1]
    assert [shapely.Polygon(outline).area for outline in lane_map.crosswalks] == [80]


@pytest.mark.parametrize(
    ("tags", "limit"),
    [({}, None), ({"speed_limit": 36}, 10), ({"speed_limit": "25 mph"}, 11.176), ({"speed_limit": 36, "rule": 9}, 20)],
)
def test_speed_limits_are_in_metres_per_second(write, tags, limit):
    rule = '<relation id="9"><tag k="subtype" v="speed_limit"/><tag k="sign_type" v="72 km/h"/></relation>'
    assert read_map(write((line(4), line(0), tags), extra=rule)).lanes[1].speed_limit == pytest.approx(limit)


@pytest.mark.parametrize(
    ("info", "place"),
    [
        ("projector_type: MGRS\nmgrs_grid: 54SUE", shifted("EPSG:32654", 300e3, 3900e3)),
        ("projector_type: MGRS\nmgrs_grid: 56HLH", shifted("EPSG:32756", 300e3, 6200e3)),
        ("projector_type: MGRS\nmgrs_grid: 33UUU", shifted("EPSG:32633", 300e3, 5800e3)),
        (f"projector_type: LocalCartesianUTM\n{ORIGIN}", about_tokyo("EPSG:32654")),
        (f"projector_type: TransverseMercator\n{ORIGIN}", about_tokyo("+proj=tmerc +lon_0=139.6503 +k=0.9996")),
    ],
)
def test_the_projector_info_beside_a_map_sets_its_frame(write, info, place):
    path = write((line(4, 5000, 5020), line(0, 5000, 5020), {}), place=place, local=False)
    path.with_name("map_projector_info.yaml").write_text(info)
    lane_map = read_map(path, MapPlane.about(10, 10))
    np.testing.assert_allclose(lane_map.lanes[1].centre, line(2, 5000, 5020)[0], atol=1e-3)
    np.testing.assert_allclose(lane_map.plane.to_map(*place(7, 9)), (7, 9), atol=1e-3)


def test_a_local_map_lies_nowhere_until_it_is_given_a_plane(write):
    path, plane = write((line(4), line(0), {}), place=about_tokyo("EPSG:32654")), MapPlane.about(10, 10)
    path.with_name("map_projector_info.yaml").write_text("projector_type: Local")
    assert (read_map(path).plane, read_map(path, plane).plane) == (None, plane)


def test_a_map_with_both_kinds_of_coordinates_says_where_it_lies(write):
    place = shifted("EPSG:32654", 300e3, 3900e3)
    plane = read_map(write((line(4), line(0), {}), place=place)).plane
    np.testing.assert_allclose(plane.to_map(*place(900, 700)), (900, 700), atol=1e-3)


def test_a_map_of_latitudes_takes_the_given_origin_and_never_guesses_one_for_tracks(write):
    plane = MapPlane.about(*TOKYO)
    path = write((line(4), line(0), {}), place=plane.to_geodetic, local=False)
    np.testing.assert_allclose(read_map(path, plane, for_tracks=True).lanes[1].centre, line(2)[0], atol=1e-3)
    assert arc_length(read_map(path).lanes[1].centre)[-1] == pytest.approx(20)
    with pytest.raises(InputError, match="tracks' origin"):
        read_map(path, for_tracks=True)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("</osm>", "", "not valid XML"),
        ("osm>", "svg>", "not a Lanelet2, CommonRoad or SUMO map"),
        ('v="lanelet"', 'v="route"', "holds no lanelets"),
        ('<relation id="1"', '<relation action="delete" id="1"', "holds no lanelets"),
        ('<node id="101"', '<node id="7"', "lanelet 1 refers to '101'"),
        ('role="right"', 'role="left"', "a left and a right bound"),
        ('v="20"', 'v="20,5"', "line 3.*20,5"),
        ("local_y", "ele", "every node needs"),
        ('v="50"', 'v="fast"', "not a speed"),
    ],
)
def test_a_faulty_map_is_refused_with_its_cause(write, old, new, cause):
    path = write((line(4), line(0), {"speed_limit": 50}))
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_map(path)


@pytest.mark.parametrize(
    ("name", "counts"),  # lanes, successors, left and right neighbours in the lanelet2 library's routing graph
    [
        ("maps/fzi/mapping_example.osm", (388, 378, 57, 56)),
        ("maps/autoware_core/intersection/lanelet2_map.osm", (146, 146, 31, 31)),
        ("maps/kashiwanoha/lanelet2_map.osm", (77, 93, 3, 3)),
        ("traffic/taf_bw/k733/map.osm", (38, 33, 0, 0)),
    ],
)
def test_real_maps_have_the_links_that_the_lanelet2_library_finds(data, name, counts):
    lanes = read_map(data / name).lanes.values()
    links = [(1, len(lane.successors), bool(lane.left_neighbour), bool(lane.right_neighbour)) for lane in lanes]
    assert tuple(np.sum(links, axis=0)) == counts


def rule(subtype, **roles):
    """Element 900. Way 901 is a line across x = 20, and way 902 a stop sign."""
    members = "".join(
        f'<member type="{"way" if ref > 900 else "relation"}" role="{role.rstrip("_")}" ref="{ref}"/>'
        for role, ref in roles.items()
    )
    across = '<nd ref="101"/><nd ref="103"/>'
    ways = f'<way id="901">{across}</way><way id="902">{across}<tag k="subtype" v="usR1-1"/></way>'
    return f'{ways}<relation id="900">{members}<tag k="subtype" v="{subtype}"/></relation>'


@pytest.mark.parametrize(
    ("element", "light", "sign", "yields_to"),
    [
        (rule("traffic_light", ref_line=901), "900", Sign.NONE, ()),
        (rule("traffic_light"), "900", Sign.NONE, ()),
        (rule("traffic_sign", refers=902), "", Sign.STOP, ()),
        (rule("right_of_way", yield_=1, right_of_way=2, ref_line=901), "", Sign.YIELD, (2,)),
        (rule("all_way_stop", yield_=1), "", Sign.ALL_WAY_STOP, ()),
    ],
)
def test_regulatory_elements_give_stop_lines_and_right_of_way(write, element, light, sign, yields_to):
    lanes = read_map(write((line(3), line(0), {"rule": 900}), (line(9), line(6), {}), extra=element)).lanes
    assert (*lanes[1].stop_line[1:], lanes[1].yields_to, lanes[2].stop_line) == (light, sign, yields_to, None)
    np.testing.assert_allclose(lanes[1].stop_line.ends, [(20, 3), (20, 0)])


def test_a_rule_whose_line_is_missing_is_refused(write):
    with pytest.raises(InputError, match="a traffic rule refers to '999'"):
        read_map(write((line(3), line(0), {"rule": 900}), extra=rule("traffic_light", ref_line=999)))
