"""Training and scoring on tables, Argoverse 2 scenes and bags. The only part of training that reads those."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from drive_stack.core.errors import InputError
from drive_stack.datasets.tables import PIECE_ROWS
from drive_stack.datasets.track_sources import Setting, cases_of, read_pieces, require_on_map
from drive_stack.prediction.histories import FUTURE_TIMES, STEP
from drive_stack.prediction.parameters import PredictorParameters
from drive_stack.prediction.proof import proven_forecaster
from drive_stack.prediction.segments import segments_of
from drive_stack.training.districts import PREFIX, District, write_district
from drive_stack.training.evaluate import Evaluation, Labels, evaluate_network, prepared_examples, recorded_examples
from drive_stack.training.stream import prepared_files

ROAD_KEPT, ROAD_PROBES = 200.0, 7  # m about every so many rows
DISTRICT_ROWS = PIECE_ROWS // 4  # from which a file is full


def evaluate_source(
    source: Path,
    parameters: PredictorParameters,
    setting: Setting,
    horizon: float | None = None,
    all_tracks: bool = False,
    warn: Callable[[str], object] = warnings.warn,
) -> Evaluation:
    """Score the parameters' weights on anything that can be trained on."""
    if horizon is not None and not STEP <= horizon <= FUTURE_TIMES[-1]:
        raise InputError(f"the horizon is {horizon:g} s: give one from {STEP:g} to {FUTURE_TIMES[-1]:g} s")
    horizon = horizon and round(horizon, 1)  # a whole step
    network = proven_forecaster(parameters, segments_of(None)).forecaster.network
    if files := prepared_files(source):
        return evaluate_network(network, prepared_examples(files, network, horizon, all_tracks))
    districts = read_districts(source, setting, warn)
    return evaluate_network(network, recorded_examples(districts, network, horizon, all_tracks))


def read_districts(source: Path, setting: Setting, warn: Callable[[str], object]) -> Iterator[tuple[District, Labels]]:
    """A source piece by piece, each with the `case_id` and `track_id` of its tracks."""
    lane_map, road = None, segments_of(None)
    for piece in read_pieces(source, setting):
        if piece.lane_map is not lane_map:
            lane_map, road = piece.lane_map, segments_of(piece.lane_map)
        if piece.warning:
            warn(piece.warning)
        cases, labels = cases_of(piece.table)
        require_on_map(piece.table, road)
        near = road.around(cases.observations.position[::ROAD_PROBES], ROAD_KEPT)
        yield District(cases, near), {name: labels[name].to_numpy() for name in labels}


def prepare_sources(
    sources: Iterable[Path], folder: Path, setting: Setting, say: Callable[[str], object] = print
) -> list[Path]:
    """Write the sources into the folder, in place of the districts that were there. The folder can be trained on."""
    folder.mkdir(parents=True, exist_ok=True)
    parts: list[Path] = []
    try:
        for district in _filled(_all_districts(sources, setting, say)):
            parts.append(folder / f"{PREFIX}{len(parts):05}.part")
            write_district(parts[-1], district)
            cases, tracks, segments = district.cases.case[-1] + 1, len(district.cases.case), len(district.road.start)
            say(f"prepared {parts[-1].stem}: cases {cases}, tracks {tracks}, road segments {segments}")
        for stale in folder.glob(f"{PREFIX}*.npz"):
            stale.unlink()
        return [part.replace(part.with_suffix(".npz")) for part in parts]
    finally:
        for part in parts:
            part.unlink(missing_ok=True)


def _all_districts(sources: Iterable[Path], setting: Setting, say: Callable[[str], object]) -> Iterator[District]:
    for source in sources:
        try:
            yield from (district for district, _ in read_districts(source, setting, say))
        except InputError as error:
            raise InputError(f"{source}: {str(error).removeprefix(f'{source}: ')}") from error


def _filled(districts: Iterable[District]) -> Iterator[District]:
    held, rows = [], 0
    for district in districts:
        held.append(district)
        rows += len(district.cases.observations.time)
        if rows >= DISTRICT_ROWS:
            yield District.joined(held)
            held, rows = [], 0
    if held:
        yield District.joined(held)
