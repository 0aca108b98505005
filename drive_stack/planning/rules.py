"""The rules of the road: where the car must stop for a light, a sign, those who go first, or a junction that is full.

Each rule that applies asks for a stop, with the hardest braking that it is worth. A stop that would need more is not
begun, and one that is begun is kept for as long as a rule asks for it, so the car does not dither.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from drive_stack.core.traffic import Colour, Forecasts, Signals
from drive_stack.core.vehicle import Vehicle
from drive_stack.maps.junctions import Junctions
from drive_stack.maps.lane_map import LaneMap, Sign
from drive_stack.planning.gaps import Outlook
from drive_stack.planning.navigation import View
from drive_stack.planning.parameters import PlannerParameters
from drive_stack.planning.passages import Crosswalk, Passage, Zone, survey

STALE_LIGHT = 1.0  # s after which a light that has not been seen again is unknown
AMBER_TIME = 3.0  # s, the shortest that an amber light lasts
LINE_GAP, LEAST_GAP, CROSSWALK_GAP = (
    1.0,
    0.4,
    2.0,
)  # m left before a line, the same when braking firmly, and a crosswalk
OVERRUN = 1.0  # m by which the bumper may pass its place, and the car still wait there
BRAKE_DELAY = 0.35  # s
GENTLE, COMFORT_SHARE, EMERGENCY_SHARE = 2.0, 0.9, 0.8  # m/s²; shares of the comfortable and the strongest braking
AT_REST, AT_THE_LINE, FULL_STOP = 0.15, 3.0, 0.6  # m/s, m and s that make a stop
GAP_MARGIN, CAUTION = 0.8, 0.6  # s ahead of someone who goes first; s more for a car that is waiting to set off
SETTLING, WALKER_SETTLING = 0.25, 0.7  # s for which a gap in traffic, and one between people, must have been there
HEAD_START = 3.0  # s for which those who stood first in line are expected to move off
COURTESY, PATIENCE = 3.0, 40.0  # s of standing for someone at the kerb, and for room beyond a junction
NOTICE, NOTICE_BRAKING = 20.0, 1.0  # m, and m/s² of the braking distance, within which rules apply


class Halt(NamedTuple):
    station: float = math.inf  # of the body's centre
    reason: str = ""


class Demand(NamedTuple):
    line: float  # the station that the bumper must not pass
    reason: str
    braking: float  # m/s², the most that it is worth


@dataclass
class Visit:
    """What has happened at one passage or crosswalk since it came into view."""

    held_at: float | None = None  # m from its line, where a stop has been begun
    stood_since: float = math.inf
    has_stopped: bool = False
    colour: Colour = Colour.UNKNOWN  # as last seen before the line
    changed: float = -math.inf  # when the car's turn came, or the light became amber
    starting: set[int] = field(default_factory=set)  # the tracks that stood first in line when it came
    blocked: float = -math.inf  # when someone was last in the way


class Rules:
    def __init__(self, vehicle: Vehicle, parameters: PlannerParameters, lane_map: LaneMap | None) -> None:
        self._vehicle, self._parameters = vehicle, parameters
        self._junctions = Junctions(lane_map or LaneMap({}))
        self._lights = lane_map.lights if lane_map else set()
        self._seen: dict[str, tuple[float, Colour]] = {}
        self._visits: dict[tuple[type, int], Visit] = {}
        self._comfortable = COMFORT_SHARE * min(parameters.comfortable_braking, vehicle.max_braking)
        self._emergency = max(EMERGENCY_SHARE * vehicle.max_braking, self._comfortable)
        self._bumper = self._speed = self._now = 0.0

    def observe(self, signals: Signals) -> None:
        """A light that is reported as unknown keeps its last colour until that is stale."""
        for name, colour in signals.colours.items():
            late = name in self._seen and 0 < self._seen[name][0] - signals.stamp < STALE_LIGHT
            if name in self._lights and colour != Colour.UNKNOWN and not late:
                self._seen[name] = signals.stamp, colour

    def halt(self, view: View, forecasts: Forecasts, speed: float, now: float) -> Halt:
        """The nearest place where the car must stop, and why. Call it once a cycle."""
        half = self._vehicle.length / 2
        self._bumper, self._speed, self._now = view.station + half, max(speed, 0.0), now
        passages, crosswalks = survey(view, self._junctions)
        outlook = cache(lambda: Outlook(view, forecasts, self._speed, self._vehicle, self._parameters))
        earlier, self._visits, demands = self._visits, {}, []
        for passage in (each for each in passages if each.end > self._bumper - OVERRUN and self._matters(each.line)):
            visit = self._visit(earlier, (Passage, passage.lane), passage.line)
            demands += self._granted(visit, passage.line, self._at_passage(passage, visit, outlook))
        for crosswalk in (each for each in crosswalks if each.near > self._bumper and self._matters(each.near)):
            visit = self._visit(earlier, (Crosswalk, crosswalk.number), crosswalk.near - CROSSWALK_GAP)
            demands += self._granted(visit, crosswalk.near, self._at_crosswalk(crosswalk, visit, passages, outlook()))
        if not demands:
            return Halt()
        line, reason, _ = min(demands)
        return Halt(min(max(line - LINE_GAP, self._rest_at(self._comfortable)), line - LEAST_GAP) - half, reason)

    def _visit(self, earlier: dict[tuple[type, int], Visit], key: tuple[type, int], line: float) -> Visit:
        visit = self._visits[key] = earlier.get(key, Visit())
        standing = self._speed < AT_REST and line - LINE_GAP - self._bumper < AT_THE_LINE
        visit.stood_since = min(visit.stood_since, self._now) if standing else math.inf
        return visit

    def _granted(self, visit: Visit, line: float, demands: Iterator[Demand]) -> list[Demand]:
        """The nearest demand that the car can meet, or is already stopping for."""
        begun = math.inf if visit.held_at is None else line + visit.held_at - LINE_GAP / 2
        met = sorted(
            demand
            for demand in demands
            if self._rest_at(demand.braking) <= demand.line - (LEAST_GAP if self._speed > AT_REST else -OVERRUN)
            or (demand.line >= begun and self._rest_at(self._emergency) <= demand.line + OVERRUN)
        )
        visit.held_at = met[0].line - line if met else None
        return met[:1]

    def _rest_at(self, braking: float) -> float:
        """Where the bumper would come to rest."""
        return self._bumper + self._speed * (BRAKE_DELAY + self._speed / (2 * braking))

    def _matters(self, station: float) -> bool:
        return station - self._bumper < NOTICE + self._speed**2 / (2 * NOTICE_BRAKING)

    def _at_passage(self, passage: Passage, visit: Visit, outlook: Callable[[], Outlook]) -> Iterator[Demand]:
        light, sign = passage.stop_line[1:] if passage.stop_line else ("", Sign.NONE)
        was_free = self._is_free(visit, light, sign)
        if light and self._bumper < passage.line + OVERRUN:
            self._watch(light, visit)
        visit.has_stopped |= self._now - visit.stood_since >= FULL_STOP
        if not self._is_free(visit, light, sign):
            yield self._at_line(passage.line, light, visit)
        if not passage.zones:
            return
        signalled = visit.colour != Colour.UNKNOWN
        to_all = not signalled and (bool(light) or sign == Sign.ALL_WAY_STOP)
        zones = [
            zone
            for zone in passage.zones
            if to_all or (zone.conflict.gives_way and not (signalled and zone.conflict.held_by_light))
        ]
        if self._is_free(visit, light, sign) and not was_free and self._speed < AT_REST:
            visit.changed, visit.starting = self._now, outlook().waiting_at(zones)
        at_line = not signalled and (bool(light) or sign != Sign.NONE)
        yield from self._give_way(passage.line, zones, visit, outlook(), at_line, to_all and not light)
        crosses = any(not zone.conflict.merges for zone in passage.zones)
        if crosses and self._now - visit.stood_since < PATIENCE and not outlook().room_beyond(passage.end):
            yield Demand(passage.line, "room beyond the junction", GENTLE)

    def _watch(self, light: str, visit: Visit) -> None:
        stamp, colour = self._seen.get(light, (-math.inf, Colour.UNKNOWN))
        colour = colour if abs(self._now - stamp) < STALE_LIGHT else Colour.UNKNOWN
        if colour == Colour.AMBER and visit.colour != colour:
            visit.changed = stamp
        if colour != Colour.UNKNOWN:  # having stood at a red light is no leave to go when it drops out of sight
            visit.has_stopped = False
        elif visit.colour != Colour.UNKNOWN:
            visit.stood_since = math.inf
        visit.colour = colour

    @staticmethod
    def _is_free(visit: Visit, light: str, sign: Sign) -> bool:
        """Whether the light or the sign lets the car go."""
        if visit.colour != Colour.UNKNOWN:
            return visit.colour == Colour.GREEN
        return visit.has_stopped or not (light or sign >= Sign.STOP)

    def _at_line(self, line: float, light: str, visit: Visit) -> Demand:
        if not light:
            return Demand(line, "a stop sign", self._emergency)
        in_time = line - self._bumper < self._speed * (visit.changed + AMBER_TIME - self._now)
        passable = visit.colour == Colour.UNKNOWN or (visit.colour == Colour.AMBER and in_time)
        reason = f"the {visit.colour.name.lower()} light {light}"
        return Demand(line, reason, self._comfortable if passable else self._emergency)

    def _give_way(
        self, line: float, zones: list[Zone], visit: Visit, outlook: Outlook, at_line: bool, in_turn: bool
    ) -> Iterator[Demand]:
        """Wait at the line where there is a sign, else before the first conflict, until all of them are free."""
        zones = [zone for zone in zones if zone.near > self._bumper]
        margin = GAP_MARGIN + CAUTION * (visit.held_at is not None)
        starting = visit.starting if self._now - visit.changed < HEAD_START else set()
        if any(outlook.in_the_way(zone, margin, starting, in_turn) for zone in zones):
            visit.blocked = self._now
        if zones and self._now - visit.blocked < SETTLING:
            last_resort = min(zone.near for zone in zones)
            wait = line if at_line else min(zone.wait for zone in zones) + LINE_GAP
            for place in (min(max(wait, line), last_resort), last_resort):
                yield Demand(place, "traffic that goes first", self._comfortable)

    def _at_crosswalk(
        self, crosswalk: Crosswalk, visit: Visit, passages: list[Passage], outlook: Outlook
    ) -> Iterator[Demand]:
        line = crosswalk.near - CROSSWALK_GAP + LINE_GAP
        within = [each for each in passages if each.line < crosswalk.far and line < each.end + self._vehicle.length]
        crossing, waiting = outlook.people_at(crosswalk, self._junctions.crosswalks[crosswalk.number])
        if crossing:
            visit.blocked = self._now
        if self._now - visit.blocked < WALKER_SETTLING:
            for passage in within:  # not across the lanes of those who go first
                first = [
                    zone.wait for zone in passage.zones if zone.conflict.gives_way and not zone.conflict.held_by_light
                ]
                yield Demand(max(min([line, *first]), min(passage.line, line)), "someone at a crosswalk", GENTLE)
            yield Demand(line, "someone at a crosswalk", self._comfortable)
        visit.has_stopped |= self._now - visit.stood_since >= COURTESY
        if waiting and not within and not visit.has_stopped:
            yield Demand(line, "someone at a crosswalk", GENTLE)
