import numpy as np
import pytest
from scipy.spatial import KDTree

from drive_stack.core.traffic import AgentClass
from drive_stack.training.recordings import FRAME, read_recording

generate = pytest.importorskip("drive_stack.training.generate", reason="needs SUMO: requirements/sumo.txt")


@pytest.mark.parametrize("number", [0, 2], ids=["town", "motorway"])
def test_generated_cars_drive_smoothly_along_their_lanes(tmp_path, number):
    world = read_recording(generate.write_world(tmp_path, 0, number))
    assert {AgentClass.VEHICLE, AgentClass.PEDESTRIAN} <= set(world.classes)
    within_a_car = np.repeat(world.classes == AgentClass.VEHICLE, world.poses)
    within_a_car[world.poses.cumsum() - 1] = False
    velocity = np.diff(world.position, append=0) / FRAME
    driving = within_a_car & (np.abs(velocity) > 3)
    assert driving.sum() > 10_000
    assert np.percentile(np.abs(np.angle(velocity * np.exp(-1j * world.yaw)))[driving], 90) < 0.1
    assert np.percentile(np.abs(np.diff(velocity))[(driving & np.roll(driving, -1))[:-1]] / FRAME, 99) < 6
    lanes = (world.road.start + np.linspace(0, 1, 30)[:, None] * (world.road.end - world.road.start)).ravel()
    distance, _ = KDTree(lanes.view(float).reshape(-1, 2)).query(world.position[driving].view(float).reshape(-1, 2))
    assert np.percentile(distance, 80) < 0.5


def test_the_same_seed_gives_the_same_world(tmp_path):
    files = *generate.generate_traffic(tmp_path / "by_workers", 1, seed=3), generate.write_world(tmp_path, 3, 0)
    first, second = map(read_recording, files)
    np.testing.assert_array_equal(first.position, second.position)
