import numpy as np

from drive_stack.core.frames import FrameTree
from drive_stack.core.planar import Pose, yaw_quaternion
from drive_stack.core.state import EgoState, Motion
from drive_stack.core.traffic import AgentClass, Tracks
from drive_stack.maps.lane_map import Lane, LaneMap
from drive_stack.messages import state, traffic
from drive_stack.prediction.parameters import PredictorParameters
from drive_stack.prediction.predictor import Predictor


def test_map_coordinates_in_the_millions_give_the_same_forecasts_through_the_messages(new, wire):
    def odometry(stamp, pose, frame):
        standing = (pose.x, pose.y, 0), yaw_quaternion(pose.yaw), (0, 0, 0), (0, 0, 0), *np.zeros((2, 6, 6))
        return state.read_motion(wire(state.odometry_message(new, Motion(stamp, *standing), frame, "base_link")))

    def forecasts(map_from_odom):
        line = map_from_odom.apply(np.array([[-20.0, 0], [40, 0], [70, 20]]))
        predictor = Predictor(PredictorParameters("cpu"), FrameTree(), LaneMap({1: Lane(1, line, line, line)}))
        body = np.array([yaw_quaternion(map_from_odom.yaw)]), np.array([[4.5, 1.8]]), np.array([AgentClass.VEHICLE])
        for stamp in 0.1 * np.arange(8):
            predictor.observe(EgoState.of(odometry(stamp, Pose(), "odom"), odometry(stamp, map_from_odom, "map")))
            position = np.array([[*map_from_odom.apply(np.array([20 + 8 * stamp, 0.1])), 0]])
            message = wire(traffic.tracks_message(new, Tracks(stamp, "map", ["car"], position, *body)))
            seen = predictor.predict(traffic.read_tracks(message))
        return traffic.read_forecasts(wire(traffic.forecasts_message(new, seen, "odom")))

    for far, near in zip(forecasts(Pose(690_000.3, 5_330_000.7, 2.0)), forecasts(Pose()), strict=True):
        np.testing.assert_allclose(far, near, atol=2e-3)
