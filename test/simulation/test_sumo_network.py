import gzip

import numpy as np
import pytest

from drive_stack.core.errors import InputError
from drive_stack.datasets.map_files import read_map
from drive_stack.maps.lane_map import Sign
from drive_stack.maps.sumo_network import street_lanes
from drive_stack.maps.xml_file import read_xml

sumolib = pytest.importorskip("sumolib")


@pytest.mark.parametrize("options", [(), ("--no-internal-links",), ("--lefthand",)])
@pytest.mark.parametrize("kind", ["traffic_light", "priority_stop", "right_before_left"])
def test_links_lights_and_right_of_way_are_those_that_sumolib_finds(crossroads, kind, options):
    path = crossroads(kind, *options)
    lanes, net = read_map(path).lanes, sumolib.net.readNet(str(path), withInternal=True)
    keys = {lane.get("id"): key for key, lane in enumerate(street_lanes(read_xml(path)))}
    node, links = net.getNode("c"), {}
    for link in node.getConnections():
        if {link.getFromLane().getID(), link.getToLane().getID()} <= keys.keys():
            start, end = keys[link.getFromLane().getID()], keys[link.getToLane().getID()]
            (links[link],) = (lanes[key] for key in lanes[start].successors if lanes[key].successors == (end,))
    assert len(links) == len(lanes) - len(keys) > 8
    for link, lane in links.items():
        assert set(lane.yields_to) == {links[other].id for other in links if node.forbids(other, link)}
        assert (lane.stop_line.light if lane.stop_line else "") == (link.getTLSID() and f"c:{link.getTLLinkIndex()}")
        assert bool(lane.stop_line and lane.stop_line.sign == Sign.STOP) == (link.getState() == "s")
    for lane in (lane for lane in lanes.values() if lane.left_neighbour is not None):
        np.testing.assert_allclose(lanes[lane.left_neighbour].right[0], lane.left[0], atol=0.05)


def test_a_packed_network_with_crossings_is_read(crossroads, tmp_path):
    (tmp_path / "city.net.xml.gz").write_bytes(gzip.compress(crossroads("traffic_light").read_bytes()))
    assert len(read_map(tmp_path / "city.net.xml.gz").crosswalks) == 4


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.net.xml", "<net/>", "no lane that cars may use"),
        ("a.net.xml", '<net><edge id="a"><lane id="a_0" speed="9"/></edge></net>', "not a valid SUMO network"),
        ("a.net.xml.gz", "<net/>", "cannot be unpacked"),
    ],
)
def test_a_faulty_network_is_refused_with_its_cause(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        read_map(tmp_path / name)
