"""Generating training traffic: SUMO's, and the parked cars and free walkers that SUMO does not have."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d

from drive_stack.core.arrays import Array
from drive_stack.core.traffic import AgentClass
from drive_stack.datasets.sumo_traffic import TrueTrack, simulate_world
from drive_stack.prediction.segments import Element, Segments, segments_of
from drive_stack.training.recordings import FRAME, Recording, write_recording

DURATION = 100.0  # s recorded in each world
WALK = 16.0  # s for which a free walker is tracked
SEGMENT_LENGTHS = (8.0, 18.0)  # m; real maps cut their lanes anywhere, so the length must tell nothing


def generate_traffic(output: Path, worlds: int, seed: int) -> Iterator[Path]:
    """Write one file a world, yielding each when it is done. The same seed gives the same files."""
    output.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        yield from pool.map(partial(write_world, output, seed), range(worlds))


def write_world(output: Path, seed: int, number: int) -> Path:
    random = np.random.default_rng([seed, number])
    lane_map, tracks = simulate_world(random, DURATION, FRAME)
    road = segments_of(lane_map, random.uniform(*SEGMENT_LENGTHS))
    tracks += [*parked_cars(road, random), *(free_walker(road, random) for _ in range(random.integers(10, 50)))]
    kinds, sizes, firsts, positions, yaws = zip(*tracks, strict=True)
    counts = [len(yaw) for yaw in yaws]
    columns = (np.array(column) for column in (firsts, counts, kinds, sizes))
    path = output / f"world_{seed}_{number:04}.npz"
    unfinished = path.with_suffix(".part")
    with unfinished.open("wb") as file:
        write_recording(file, Recording._make([*columns, np.concatenate(positions), np.concatenate(yaws), road]))
    return unfinished.replace(path)


def parked_cars(road: Segments, random: Generator) -> Iterator[TrueTrack]:
    """Rows of cars beside the road, clear of every lane."""
    frames, chord = round(DURATION / FRAME), road.end - road.start
    on_lanes = (road.start + chord * np.linspace(0, 1, 8)[:, None])[:, road.element == Element.LANE]
    for index in random.choice(len(chord), random.integers(4, 24)):
        ahead = road.tangent[index]
        for gap in np.arange(random.integers(1, 6)) * random.uniform(5.5, 8):
            place = road.start[index] + ahead * (gap - 1j * random.uniform(2.3, 3.6))
            if np.abs(on_lanes - place).min() > 2.2:
                size = random.uniform(3.6, 5.6), random.uniform(1.6, 2.1)
                yaw = np.angle(ahead) + random.normal(0, 0.04) + random.choice([0, np.pi / 2], p=[0.9, 0.1])
                yield TrueTrack(AgentClass.VEHICLE, size, 0, np.full(frames, place), np.full(frames, yaw))


def free_walker(road: Segments, random: Generator) -> TrueTrack:
    """Someone who crosses the road anywhere, or walks along it, and may stop, start or turn."""
    frames, index = round(WALK / FRAME), random.integers(len(road.start))
    course = random.choice([0.5, -0.5, 0, 1], p=[0.35, 0.35, 0.15, 0.15]) * np.pi + random.normal(0, 0.3)
    yaw = np.angle(road.tangent[index]) + course + _events(frames, random).cumsum() * random.normal(0, 0.9)
    walking = (_events(frames, random).cumsum() + (random.random() < 0.85)) % 2
    pace = random.uniform(2, 3.8) if random.random() < 0.12 else random.uniform(0.7, 1.9)
    yaw, speed = gaussian_filter1d(np.stack([yaw, pace * walking]), 0.4 / FRAME, mode="nearest")
    path = np.cumsum(speed * np.exp(1j * yaw)) * FRAME
    path += road.start[index] + complex(*random.normal(0, 2, 2)) - path[random.integers(frames)]
    first = int(random.integers(round((DURATION - WALK) / FRAME)))
    return TrueTrack(AgentClass.PEDESTRIAN, (0.5, 0.55), first, path, yaw)


def _events(frames: int, random: Generator) -> Array:
    """The frames at which a walker changes their mind, about twice a minute."""
    return random.random(frames) < FRAME / 30
