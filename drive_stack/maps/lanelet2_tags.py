"""What the tags of a Lanelet2 map mean for a car."""

import re
from collections.abc import Mapping

from drive_stack.maps.lane_map import Sign
from drive_stack.maps.xml_file import Element

Tags = Mapping[str, str]

CAR_SUBTYPES = {"road", "highway", "play_street", "exit"}
PAINTED_LINES = {"line_thin", "line_thick"}
KM_PER_HOUR = 1 / 3.6  # m/s
SPEED_UNITS = {"": KM_PER_HOUR, "km/h": KM_PER_HOUR, "kmh": KM_PER_HOUR, "mph": 0.44704, "m/s": 1.0, "mps": 1.0}
SPEED_OF_SIGN = {"de274": "30", "de274_1": "30", "de274_1-20": "20", "de310": "50"}
YES = {"yes", "true", "1"}
SIGNS = {
    **dict.fromkeys(("de205", "usR1-2", "yield_sign"), Sign.YIELD),
    **dict.fromkeys(("de206", "usR1-1", "stop_sign"), Sign.STOP),
}


def tags_of(element: Element) -> Tags:
    return {tag.get("k"): tag.get("v", "") for tag in element.iterchildren("tag")}


def members(relation: Element, role: str) -> list[str]:
    return [member.get("ref") for member in relation.iterchildren("member") if member.get("role") == role]


def is_for_cars(lanelet: Tags) -> bool:
    """Participant tags, where there are any, list everyone who may use the lanelet."""
    if any(key.startswith("participant:") for key in lanelet):
        return lanelet.get("participant:vehicle:car", lanelet.get("participant:vehicle")) in YES
    return lanelet.get("subtype", "road") in CAR_SUBTYPES


def is_two_way(lanelet: Tags) -> bool:
    return lanelet.get("one_way:vehicle", lanelet.get("one_way")) in {"no", "false", "0"}


def may_cross(line: Tags, leftwards: bool) -> bool:
    """Whether a car may cross a line towards its left or right, as seen along the line as it is stored."""
    stated = line.get("lane_change", line.get("lane_change:left" if leftwards else "lane_change:right"))
    if stated is not None:
        return stated in YES
    open_subtypes = ("dashed", "solid_dashed" if leftwards else "dashed_solid")
    return line.get("type") in PAINTED_LINES and line.get("subtype") in open_subtypes


def speed(text: str) -> float | None:
    """In m/s, from "50", "30 mph" or a sign such as "de274-60". None if the text states no speed."""
    text = SPEED_OF_SIGN.get(text, text).removeprefix("de274-")
    match = re.fullmatch(r"\s*(\d+\.?\d*)\s*(\S*)\s*", text.lower())
    return float(match[1]) * SPEED_UNITS[match[2]] if match and match[2] in SPEED_UNITS else None
