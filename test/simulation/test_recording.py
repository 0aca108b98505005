import pytest

from drive_stack.core.planar import yaw_quaternion
from drive_stack.core.state import Estimate, Motion
from drive_stack.simulation import verdict
from drive_stack.simulation.recording import Recorder


def test_a_drive_into_the_goal_passes_with_its_figures(coast):
    summary = coast(agents={"parked": {"kind": "car", "at": {"x": 40.0, "y": 1.0, "yaw": 0.0}}}).summary()
    assert (summary["verdict"], summary["failure"], summary["comfortable"]) == ("goal reached", "", True)
    assert (summary["time_s"], summary["distance_m"]) == pytest.approx((4.5, 45), rel=0.02)
    assert summary["least_gap_m"] == pytest.approx(2.75 - (1.8 + 1.61) / 2)
    assert (summary["planner_median_ms"], summary["position_error_rms_m"]) == (2, None)


@pytest.mark.parametrize(
    ("changes", "name", "failure"),
    [
        (
            {"agents": {"van": {"kind": "car", "at": {"x": 39.5, "y": -1.0, "yaw": 0.0}}}},
            "collision",
            "vehicle van at the front, at 2.0 s",
        ),
        ({"steering": -0.02}, "off the road", "edge of the road"),
        ({"time_limit": 3}, "out of time", "at 3.0 s and 10.0 m/s, 15.0 m from the goal"),
        ({"goal": {"targets": [{"speed": (0, 1)}]}}, "out of time", "not within its time, speed or heading"),
        ({"engaged": (0.4, 2)}, "disengaged", "at 2.0 s: no plan"),
        ({"engaged": (99, 99)}, "never engaged", "no plan"),
    ],
)
def test_a_failed_drive_says_why(coast, changes, name, failure):
    summary = coast(**changes).summary()
    assert summary["verdict"] == name
    assert failure in summary["failure"]


def test_a_late_engage_is_no_failure(coast):
    assert coast(engaged=(2, 99)).verdict.name == "goal reached"


def test_the_end_of_the_map_is_not_the_edge_of_the_road(coast):
    drive = coast(goal={"targets": [{"time": (10, 10)}]}, time_limit=10)
    assert drive.verdict.name == "goal reached"
    assert drive.ego.x.iloc[-1] == pytest.approx(115)


def test_estimates_are_compared_with_the_truth_at_their_stamps(coast):
    def says(world):
        late, aside = 0.05, 0.4 if 1 < world.time < 2 else 0.1
        position = (world.car.x - 10 * late, world.car.y + aside, 0)
        motion = Motion(world.now - late, position, yaw_quaternion(0), (10, 0, 0), (0, 0, 0))
        return [Estimate(motion, motion)]

    summary = coast(says=says, gnss_outages=[{"when": {"time": 3}, "duration": 1}]).summary()
    assert (summary["position_error_max_m"], summary["outage_error_max_m"]) == (0.4, 0.1)


@pytest.mark.parametrize(
    ("path", "speed", "side", "at_fault"),
    [
        ([(2, -1.75), (200, -1.75)], 15, "at the rear", False),
        ([(14, 1.75), (45, -1.75), (200, -1.75)], 10, "on the left", False),  # it drifts into the car
        ([(30, -1.75), (200, -1.75)], 4, "at the front", True),
        ([(35, -24.4), (35, 50)], 10, "on the right", True),  # across the car's way
    ],
)
def test_a_collision_is_the_cars_fault_unless_one_going_its_way_runs_into_it(coast, path, speed, side, at_fault):
    summary = coast(agents={"other": {"kind": "car", "path": path, "speed": speed}}).summary()
    assert side in summary["failure"]
    assert summary["at_fault"] == at_fault


def test_a_car_that_stands_for_long_is_stuck_and_the_verdict_says_what_for(make_world, monkeypatch):
    monkeypatch.setattr(verdict, "STUCK_TIME", 2.0)
    world = make_world(start={"x": 15.0, "y": -1.75, "yaw": 0.0})
    recorder = Recorder(world)
    while not recorder.finished:
        world.step()
        recorder.step(True, "", "a stop sign")
    failure = "the car had stood for 2 s at 2.1 s and 0.0 m/s, stopping for a stop sign"
    assert recorder.result({}).verdict[:2] == ("stuck", failure)


def test_the_traffics_speed_is_the_mean_of_the_vehicles_around(coast):
    lines = {"near": ([(15, 5), (200, 5)], 6), "also": ([(15, 9), (200, 9)], 12), "far": ([(15, 150), (200, 150)], 1)}
    agents = {name: {"kind": "car", "path": path, "speed": speed} for name, (path, speed) in lines.items()}
    agents["walker"] = {"kind": "pedestrian", "path": [(15, -9), (200, -9)], "speed": 1}
    assert coast(agents=agents).summary()["traffic_speed_mps"] == pytest.approx(9)
