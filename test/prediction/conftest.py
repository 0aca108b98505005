import numpy as np
import pytest
import torch

from drive_stack.core.frames import FrameTree
from drive_stack.core.planar import Pose, yaw_quaternion
from drive_stack.core.state import EgoState, Motion
from drive_stack.core.traffic import AgentClass, Tracks
from drive_stack.maps.lane_map import Lane, LaneMap
from drive_stack.prediction.parameters import PredictorParameters
from drive_stack.prediction.predictor import Predictor
from drive_stack.prediction.weights import SHIPPED, load_network, save_network
from drive_stack.training.growth import grown

torch.set_num_threads(1)


class Drive:
    """A predictor on a vehicle that drives along odom's x axis. Boxes are given in odom and reported in base_link."""

    def __init__(self, speed=0.0, lane_map=None, odom_from_map=None, frames=None, device="cpu", **options):
        self.predictor = Predictor(PredictorParameters(device, **options), frames or FrameTree(), lane_map)
        self.speed, self.odom_from_map = speed, odom_from_map or Pose()

    def observe(self, stamp):
        motion = Motion(stamp, (self.speed * stamp, 0, 0), (0, 0, 0, 1), (self.speed, 0, 0), (0, 0, 0))
        self.predictor.observe(EgoState(motion, self.odom_from_map))

    def tracks(self, stamp, points, ids=None, yaw=0.0, kind=AgentClass.VEHICLE):
        points = np.array(points, float).reshape(-1, 2) - [self.speed * stamp, 0]
        count = len(points)
        size = (0.5, 0.5) if kind == AgentClass.PEDESTRIAN else (4.5, 1.8)
        return Tracks(
            stamp,
            "base_link",
            ids or [str(number) for number in range(count)],
            np.column_stack([points, np.zeros(count)]),
            np.tile(yaw_quaternion(yaw), (count, 1)),
            np.tile(size, (count, 1)),
            np.full(count, kind),
        )

    def see(self, stamp, *boxes, **options):
        """As on the road, the frame arrives after newer odometry."""
        self.observe(stamp - 0.013)
        self.observe(stamp + 0.027)
        return self.predictor.predict(self.tracks(stamp, *boxes, **options))


@pytest.fixture
def drive():
    return Drive


@pytest.fixture
def road():
    """Builds a lane that runs along x up to x = 40, and then bends with this curvature."""

    def build(curvature=0.0, map_from_odom=None):
        heading = np.clip(curvature * np.arange(-140, 100), *sorted([0, np.sign(curvature) * np.pi / 2]))
        centre = np.column_stack([np.cos(heading), np.sin(heading)]).cumsum(axis=0) - [100, 0]
        pieces = [(map_from_odom or Pose()).apply(centre[start : start + 41]) for start in range(0, 240, 40)]
        return LaneMap({number: Lane(number, piece, piece, piece) for number, piece in enumerate(pieces)})

    return build


@pytest.fixture(scope="session")
def ensemble(tmp_path_factory):
    """The shipped weights with three heads that disagree a little, as a file."""
    torch.manual_seed(0)
    shipped, path = load_network(SHIPPED), tmp_path_factory.mktemp("ensemble") / "weights.safetensors"
    network = grown(shipped, shipped.sizes.changed(["heads=3"])).requires_grad_(False)
    for head in network.heads:
        head.read[2].bias += 0.02 * torch.randn_like(head.read[2].bias)
    save_network(network, path)
    return str(path)
