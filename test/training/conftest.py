import numpy as np
import pytest
import torch

from drive_stack.core.traffic import AgentClass
from drive_stack.prediction.cases import Cases
from drive_stack.prediction.histories import Observations
from drive_stack.prediction.segments import Segments
from drive_stack.prediction.sizes import Sizes
from drive_stack.training.districts import District, write_district
from drive_stack.training.recordings import FRAME, Recording, write_recording


@pytest.fixture(autouse=True)
def repeatable():
    torch.set_num_threads(1)
    torch.manual_seed(0)


@pytest.fixture
def tiny():
    return Sizes(6, 4, 8, 2, 8, 8, 8, 8, 32)


@pytest.fixture
def convoy():
    """Builds a generated world: cars 20 m apart that head north-east, on no map."""

    def build(speed, cars=3, frames=150):
        along = 20 * np.arange(cars)[:, None] + speed * FRAME * np.arange(frames)
        position = 300 + along.ravel() * np.exp(0.7j)
        body = np.full(cars, AgentClass.VEHICLE), np.tile([4.5, 1.8], (cars, 1))
        poses = position, np.full(cars * frames, 0.7)
        return Recording(np.zeros(cars, int), np.full(cars, frames), *body, *poses, Segments.joined([]))

    return build


@pytest.fixture
def bend():
    """Builds a recorded district: in each case two cars, of which the first is marked, follow a lane round a circle."""

    def build(speed=10.0, cases=2, frames=50, radius=80.0):
        def circle(along):
            return 4e5 + 5e6j - 1j * radius * np.exp(1j * along / radius)

        tracks, rows = 2 * cases, 2 * cases * frames
        time = np.tile(0.1 * np.arange(frames), tracks)
        position = circle(15.0 * np.arange(tracks).repeat(frames) + speed * time)
        unknown = np.full(rows, np.nan, np.float32), np.zeros((rows, 2), np.float32), np.zeros(rows, np.int8)
        observations = Observations(frames * np.arange(tracks + 1), time, position, *unknown)
        along = np.arange(-40.0, 300, 5)
        road = Segments(circle(along), circle(along + 5), np.exp(1j * along / radius), np.zeros(len(along), int))
        numbers = np.arange(tracks)
        return District(Cases(observations, numbers // 2, numbers % 2 == 0, np.zeros(tracks, bool)), road)

    return build


@pytest.fixture
def folder_of(tmp_path):
    """Writes worlds and districts into a folder of prepared traffic."""

    def write(*parts):
        folder = tmp_path / "traffic"
        folder.mkdir(exist_ok=True)
        for number, part in enumerate(parts):
            if isinstance(part, District):
                write_district(folder / f"district_{number}.npz", part)
            else:
                with (folder / f"world_{number}.npz").open("wb") as file:
                    write_recording(file, part)
        return folder

    return write
