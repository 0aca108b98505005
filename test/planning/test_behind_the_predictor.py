"""The planner fed by the real predictor."""

from dataclasses import replace

import numpy as np
import pytest

from drive_stack.bags.definitions import deserialize, new, serialize
from drive_stack.core.frames import FrameNames, FrameTree
from drive_stack.core.planar import yaw_quaternion
from drive_stack.core.state import EgoState
from drive_stack.core.traffic import AgentClass, Tracks
from drive_stack.maps.lane_map import LaneMap
from drive_stack.messages.driving import plan_message, read_plan
from drive_stack.messages.state import odometry_message, read_motion
from drive_stack.messages.traffic import forecasts_message, read_forecasts
from drive_stack.prediction.parameters import PredictorParameters
from drive_stack.prediction.predictor import Predictor


def predicted(car, lane_map, visible=lambda time: True):
    """Have a rig's forecasts made by the predictor, from what a tracker would report in odom."""
    predictor = Predictor(PredictorParameters(device="cpu"), FrameTree(FrameNames()), lane_map)

    def forecasts(stamp):
        boxes = car.boxes(stamp)[: None if visible(stamp) else 0]
        position, count = np.column_stack([boxes[:, :2], np.zeros(len(boxes))]), len(boxes)
        facing = np.array([yaw_quaternion(yaw) for yaw in boxes[:, 2]]).reshape(-1, 4)
        names, classes = list(map(str, range(count))), np.full(count, AgentClass.VEHICLE)
        predictor.observe(car.state())
        return predictor.predict(Tracks(stamp, "odom", names, position, facing, boxes[:, 3:5], classes))

    car.forecasts = forecasts
    return car


def test_the_brake_stays_on_while_an_obstacle_vanishes_for_three_frames(rig, road):
    seen, hidden = (
        predicted(rig(road(), speed=10.0, agents=[lambda t: (30, 0)]), road(), visible).drive(3)
        for visible in (lambda time: True, lambda time: not 1.45 < time < 1.75)
    )
    during = seen.time.between(1.5, 2.3)
    assert hidden.acceleration[during].max() < -1
    np.testing.assert_allclose(hidden.acceleration[during], seen.acceleration[during], atol=0.4)


def wired(message):
    return deserialize(bytes(serialize(message)), message.__msgtype__)


@pytest.mark.parametrize("task", ["map", "route"])
def test_a_map_millions_of_metres_away_gives_the_same_forecasts_and_plans_through_the_messages(rig, road, task):
    def last_answers(shift):
        lanes = road(2).lanes.values()
        lines = [{name: getattr(lane, name) + shift for name in ("centre", "left", "right")} for lane in lanes]
        lane_map = LaneMap({lane.id: replace(lane, **moved) for lane, moved in zip(lanes, lines, strict=True)})
        car = predicted(rig(lane_map, speed=9.0, agents=[lambda t: (25 + 3 * t, 0.2)]), lane_map)
        if task == "route":
            car.planner.set_route(np.array([(-10.0, 0.0), (40.0, 0.0), (90.0, 10.0)]) + shift)
        near = car.state

        def state():
            local = near().local
            world = local._replace(position=(*(local.position[:2] + shift), 0.0))
            return EgoState.of(*(read_motion(wired(odometry_message(new, m, "odom", "base"))) for m in (local, world)))

        car.state, car.alter_forecasts = state, lambda f: read_forecasts(wired(forecasts_message(new, f, "odom")))
        car.drive(1.5)
        assert car.state().odom_from_map.x == pytest.approx(-shift[0])
        return car.forecasts(1.51), read_plan(wired(plan_message(new, car.plan(), "odom")))

    (near, plan), (far, far_plan) = last_answers(np.zeros(2)), last_answers(np.array([691_234.5, 5_334_567.8]))
    np.testing.assert_allclose(far.position, near.position, atol=0.01)
    np.testing.assert_allclose(far.probability, near.probability, atol=1e-3)
    np.testing.assert_allclose(np.array(far_plan[1:]), np.array(plan[1:]), atol=0.02)
