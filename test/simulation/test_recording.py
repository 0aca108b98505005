import pytest

from drive_stack.core.planar import yaw_quaternion
from drive_stack.core.state import Estimate, Motion


def test_a_drive_into_the_goal_passes_with_its_figures(coast):
    summary = coast(agents={"parked": {"kind": "car", "at": {"x": 40.0, "y": 1.0, "yaw": 0.0}}}).summary()
    assert (summary["verdict"], summary["failure"], summary["comfortable"]) == ("goal reached", "", True)
    assert (summary["time_s"], summary["distance_m"]) == pytest.approx((4.5, 45), rel=0.02)
    assert summary["least_gap_m"] == pytest.approx(2.75 - (1.8 + 1.61) / 2)
    assert (summary["planner_median_ms"], summary["position_error_rms_m"]) == (2, None)


@pytest.mark.parametrize(
    ("changes", "verdict", "failure"),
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
def test_a_failed_drive_says_why(coast, changes, verdict, failure):
    summary = coast(**changes).summary()
    assert summary["verdict"] == verdict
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
