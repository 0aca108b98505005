"""Prepared recordings: cases with the road about them, in files that need only numpy."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from drive_stack.prediction.cases import Cases
from drive_stack.prediction.histories import Observations
from drive_stack.prediction.segments import Segments
from drive_stack.training.recordings import arrays_in

PREFIX = "district_"  # of the files' names; other .npz files are generated worlds
FORMAT = 1
GAP = 1000.0  # m between districts that are laid side by side, out of each other's sight


class District(NamedTuple):
    cases: Cases
    road: Segments

    @classmethod
    def joined(cls, parts: Sequence["District"]) -> "District":
        """Side by side along x, so that one road index serves them all."""
        cases, roads, edge = [], [], 0.0
        for (observations, *tracks), road in parts:
            x = np.concatenate([observations.position.real, road.start.real])
            shift, edge = edge - x.min(), edge + np.ptp(x) + GAP
            cases.append(Cases(observations._replace(position=observations.position + shift), *tracks))
            roads.append(road._replace(start=road.start + shift, end=road.end + shift))
        return cls(Cases.joined(*cases), Segments.joined(roads))


def write_district(path: Path, district: District) -> None:
    (observations, case, marked, is_ego), road = district
    arrays: dict[str, Any] = {"case": case, "marked": marked, "is_ego": is_ego, **observations._asdict()}
    with path.open("wb") as file:
        np.savez(file, format=FORMAT, **arrays, **road._asdict())


def read_district(path: Path) -> District:
    with arrays_in(path) as file:
        if file["format"] != FORMAT:
            raise ValueError(f"its format is {file['format']}, not {FORMAT}")
        observations = Observations(*(file[name] for name in Observations._fields))
        cases = Cases(observations, file["case"], file["marked"], file["is_ego"])
        return District(cases, Segments(*(file[name] for name in Segments._fields)))
