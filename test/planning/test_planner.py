import numpy as np
import pytest

from drive_stack.core.goal import Goal, Target
from drive_stack.core.planar import Pose
from drive_stack.core.traffic import AgentClass
from drive_stack.maps.lane_map import Lane, LaneMap


def assert_comfortable(drive):
    assert drive.acceleration.between(-4.05, 2.4).all()
    assert drive.lateral.abs().max() < 4.89


def box(x, y, half_length=2.0, half_width=0.8):
    return tuple((x + a * half_length, y + b * half_width) for a, b in ((-1, -1), (1, -1), (1, 1), (-1, 1)))


def reached(goal, drive):
    return any(goal.reached(row.time, Pose(row.x, row.y, row.yaw), row.speed) for row in drive.itertuples())


def test_settles_on_the_lane_centre_at_the_limit(rig, road):
    drive = rig(road(), start=(0, 0.6, 0), odom=(4e3, -7e3, 2.9)).drive(12)
    assert drive.speed.iloc[-1] == pytest.approx(10, abs=0.1)
    assert drive.speed.max() < 10.2
    assert abs(drive.y.iloc[-1]) < 0.03
    assert_comfortable(drive)


def test_keeps_to_the_vehicles_top_speed(rig, road):
    assert rig(road(limit=30.0), speed=4.0, max_speed=6.0).drive(8).speed.max() == pytest.approx(6, abs=0.1)


def test_stops_before_the_road_ends(rig, road):
    drive = rig(road(length=60.0), speed=10.0).drive(14)
    assert 55 < drive.x.iloc[-1] < 60 - 2.25
    assert drive.speed.iloc[-1] == 0
    assert_comfortable(drive)


def test_changes_lanes_to_stop_at_a_goal_and_holds_still_there(rig, road):
    goal = Goal.stop_at(Pose(80, 7.0, 0))
    drive = rig(road(3), goal, speed=8.0).drive(20)
    held = drive[drive.time > 17]
    assert reached(goal, held)
    assert np.ptp(held.x) == 0
    assert np.ptp(held.steering) < 1e-3
    assert_comfortable(drive)


@pytest.mark.parametrize(("x", "speed"), [(45.0, (3.0, 6.0)), (125.0, (14.0, 18.0))])
def test_meets_a_goals_windows_of_time_and_speed(rig, road, x, speed):
    goal = Goal((Target(box(x, 3.9), time=(8.0, 9.0), speed=speed, heading=(-0.1, 0.1)),))
    drive = rig(road(2, limit=None), goal, speed=11.0).drive(9.1)
    assert reached(goal, drive)
    assert_comfortable(drive)


def test_a_goals_time_counts_from_the_first_engage(rig, road):
    goal = Goal((Target(box(30, 0), time=(8.0, 9.0)),))
    car = rig(road(), goal)
    car.steps = 5000
    assert reached(goal, car.drive(9.1).eval("time = time - 50"))


def test_follows_a_slower_car_at_the_time_gap(rig, road):
    drive = rig(road(), speed=10.0, agents=[lambda t: (40 + 6 * t, 0)]).drive(25)
    assert drive.speed.iloc[-1] == pytest.approx(6, abs=0.1)
    assert drive.gap.iloc[-1] == pytest.approx(2.5 + 1.2 * 6, rel=0.25)
    assert drive.y.abs().max() < 0.05
    assert_comfortable(drive)


def test_stops_behind_a_car_that_brakes_hard_unannounced(rig, road):
    def lead(t):
        braked = np.clip(t - 6, 0, 10 / 7)
        return 19 + 10 * (min(t, 6) + braked) - 3.5 * braked**2, 0

    drive = rig(road(), speed=10.0, agents=[lead]).drive(14)
    assert drive.gap.min() > 0.5
    assert drive.speed.iloc[-1] == 0


def test_holds_behind_a_standing_car_despite_noise_and_moves_off_with_it(rig, road):
    random = np.random.default_rng(0)
    car = rig(road(), speed=8.0, agents=[lambda t: (35 + max(t - 16, 0) ** 2, 0)])
    car.alter_forecasts = lambda f: f._replace(position=f.position + random.normal(0, 0.08, 2))
    car.alter_command = lambda command: command._replace(speed=command.speed * (command.speed >= 0.2))
    drive = car.drive(19)
    held = drive[drive.time.between(10, 16)]
    assert np.ptp(held.x) == 0
    assert np.ptp(held.steering) < 1e-3
    assert 1.5 < held.gap.min() < 4
    assert drive.speed[drive.time <= 18].iloc[-1] > 0.5


@pytest.mark.parametrize("slope", [-0.12, 0.12])
@pytest.mark.parametrize("speed", [0.0, 8.0])
def test_holds_on_a_slope_and_moves_off_within_two_seconds(rig, road, slope, speed):
    car = rig(road(), speed=speed, agents=[lambda t: (6.5 + 3.5 * speed + 2 * max(t - 13, 0) ** 2, 0)])
    level = car.plant.actuators.step
    car.plant.actuators.step = lambda speed: np.subtract(level(speed), (0.0, 9.81 * slope))
    car.alter_command = lambda command: command._replace(speed=command.speed * (command.speed >= 0.2))
    drive = car.drive(15.1)
    held = drive[drive.time.between(10, 13)]
    assert np.ptp(held.x) == 0
    assert np.ptp(held.steering) < 1e-3
    assert drive.gap.min() > 1.5
    assert drive.speed.iloc[-1] > 0.3


def test_yields_to_a_crossing_pedestrian_and_moves_off_again(rig, road):
    drive = rig(road(), speed=10.0, agents=[lambda t: (40, -4 + t, AgentClass.PEDESTRIAN)]).drive(14)
    assert drive.time[drive.x + 2.25 > 39.7].iloc[0] > 4 + 1.75  # they have left the lane
    assert drive.gap.min() > 1.0
    assert drive.speed.iloc[-1] > 9
    assert_comfortable(drive)


@pytest.mark.parametrize("layout", [{"lanes": 2}, {"oncoming": True}])
@pytest.mark.parametrize("pace", [0.0, 3.0])
def test_passes_a_slow_car_once_and_returns(rig, road, layout, pace):
    drive = rig(road(**layout), speed=9.0, agents=[lambda t: (45 + pace * t, 0)]).drive(18)
    assert drive.x.iloc[-1] > 45 + pace * 18 + 20
    assert np.count_nonzero(np.diff(drive.y > 1.75)) == 2
    assert drive.gap.min() > 0.6
    assert_comfortable(drive)


def test_waits_in_its_lane_for_oncoming_cars_and_then_passes(rig, road):
    oncoming = [lambda t, x=x: (x - 8 * t, 3.5) for x in (90, 120, 150)]
    drive = rig(road(oncoming=True), speed=8.0, agents=[lambda t: (40, 0), *oncoming]).drive(28)
    assert drive.y[drive.time < 13].max() < 0.85
    assert drive.x.iloc[-1] > 60
    assert drive.gap.min() > 0.3


def test_does_not_change_into_a_car_alongside(rig, road):
    drive = rig(road(2), Goal.stop_at(Pose(250, 3.5, 0)), speed=10.0, agents=[lambda t: (10 * t, 3.5)]).drive(28)
    assert drive.gap.min() > 0.4
    assert drive.y.iloc[-1] == pytest.approx(3.5, abs=0.3)


def test_lets_a_faster_car_by_before_it_changes_into_that_lane(rig, road):
    car = rig(road(2), Goal.stop_at(Pose(130, 3.5, 0)), speed=10.0, agents=[lambda t: (15 * t - 25, 3.5)])
    drive = car.drive(10)
    assert drive.y[15 * drive.time - 25 < drive.x].max() < 1.4
    assert drive.y.iloc[-1] > 3
    assert_comfortable(drive)


def test_drives_along_an_ending_lane_beside_a_slow_stream_and_merges_into_its_gap(rig):
    def lane(n, begin, end, y, **links):
        return Lane(n, *(np.array([(begin, y + by), (end, y + by)]) for by in (0, 1.75, -1.75)), **links)

    ramp = lane(0, -50, 20, 0, successors=(1,)), lane(1, 20, 200, 0, left_neighbour=2)
    main = lane(2, 20, 200, 3.5, successors=(3,), right_neighbour=1), lane(3, 200, 600, 3.5)
    stream = [lambda t, x=x: (x + 3 * t, 3.5) for x in (*range(-20, 70, 9), 100, 109)]
    drive = rig(LaneMap({each.id: each for each in ramp + main}), speed=6.0, agents=stream).drive(24)
    assert drive.speed.min() > 1
    assert drive.y.iloc[-1] == pytest.approx(3.5, abs=0.4)
    assert drive.gap.min() > 0.6


def test_does_not_swerve_hard_while_it_brakes_hard(rig, road):
    fast = {"max_speed": 36.0, "truth": {"max_speed": 36.0}}
    drive = rig(road(2, limit=30.0), speed=30.0, agents=[lambda t: (95, 0), lambda t: (115, 3.5)], **fast).drive(8)
    assert drive.lateral.abs().max() < 7
    assert drive.gap.min() > 0.25  # the clearance, less the solver's tolerance


def test_passes_a_cyclist_that_it_has_had_to_follow(rig, road):
    agents = [lambda t: (12 + 2.5 * t, -0.7, AgentClass.CYCLIST), lambda t: (45 - 8 * t, 3.5)]
    drive = rig(road(oncoming=True), speed=2.5, agents=agents).drive(18)
    assert drive.x.iloc[-1] > 12 + 2.5 * 18 + 15
    assert drive.gap.min() > 0.8


def test_gives_up_comfort_only_to_escape_a_blow_from_behind(rig, road):
    strong = {"max_acceleration": 4.0, "truth": {"max_acceleration": 4.0}}
    assert_comfortable(rig(road(), **strong).drive(4))
    drive = rig(road(), agents=[lambda t: (8 * t - 19, 0)], **strong).drive(4)
    assert drive.acceleration.max() > 2.5
    assert drive.gap.min() > 0


def test_neither_brakes_nor_speeds_for_a_car_behind(rig, road):
    drive = rig(road(), speed=10.0, agents=[lambda t: (-20 + 14 * t, 0)]).drive(3.5)
    assert drive.speed.between(9.9, 10.3).all()


def test_brakes_fully_for_what_it_cannot_avoid(rig, road):
    plan = rig(road(), speed=10.0, agents=[lambda t: (9, 0)]).plan()
    assert plan.acceleration.min() < -6.5
    assert np.abs(plan.y).max() < 0.9


def test_keeps_clear_of_a_likely_mode_but_not_of_a_negligible_one(rig, road):
    def speed_with(probability):
        def fork(f):
            two = f._replace(**{name: np.repeat(getattr(f, name), 2, 1) for name in f._fields[3:8]})
            two.position[0, 1, :, 1] = np.maximum(3.5 - 3 * f.time, 0)
            return two._replace(probability=np.array([[1 - probability, probability]]))

        car = rig(road(), speed=10.0, agents=[lambda t: (15 + 4 * t, 3.5)])
        car.alter_forecasts = fork
        return np.interp(2.0, (plan := car.plan()).time, plan.speed)

    assert speed_with(0.01) > 9.5
    assert speed_with(0.4) < 9


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e308])
@pytest.mark.parametrize("field", ["probability", "position", "some positions", "sigma", "correlation", "yaw", "size"])
def test_a_forecast_that_is_not_finite_is_still_an_obstacle_and_does_not_stick(rig, road, field, bad):
    def spoil(forecasts):
        values = getattr(forecasts, field.replace("some positions", "position"))
        values[np.s_[:, :, 3:] if field == "some positions" else ...] = bad
        return forecasts

    car = rig(road(), speed=10.0, agents=[lambda t: (28, 0)])
    car.alter_forecasts = spoil
    plan = car.plan()
    assert np.isfinite(plan[1:]).all()
    assert plan.x.max() + 3.6 < 28 - 2.25
    car.agents, car.alter_forecasts = (), lambda forecasts: forecasts
    assert car.plan().speed.min() > 9.9


def test_a_state_that_is_not_finite_is_passed_over(rig, road):
    car = rig(road(), speed=10.0)
    car.drive(1)
    state = car.state()
    car.planner.observe(state._replace(local=state.local._replace(position=(np.nan, 0.0, 0.0))))
    car.planner.observe(state._replace(odom_from_map=Pose(np.nan, 0.0, 0.0)))
    assert np.isfinite(car.planner.command(1.0)).all()
    assert car.drive(2).speed.min() > 9.9


def test_stale_odometry_gives_no_plan_and_no_command(rig, road):
    car = rig(road(), speed=10.0)
    car.drive(0.5)
    assert car.planner.command(1.5) is None
    assert car.planner.plan(car.forecasts(2.0)) is None
    assert "odometry" in car.planner.waiting_for


def test_a_jump_of_the_map_does_not_jerk_the_wheel(rig, road):
    car = rig(road(), speed=10.0, odom=(900, 500, 1.0))
    car.drive(1)
    car.map_error = Pose(0.0, 1.5, 0.0)
    drive = car.drive(9)
    assert drive.lateral.abs().max() < 1.0
    assert drive.y.iloc[-1] == pytest.approx(1.5, abs=0.05)


@pytest.mark.parametrize("misjudged", [0.7, 1.0, 1.3])
def test_settles_despite_slow_steering_and_late_plans(rig, misjudged):
    slow = {"actuator_delay": 0.25, "steering_lag": 0.2}
    car = rig(speed=15.0, start=(0, 1, 0), truth=slow, **{name: value * misjudged for name, value in slow.items()})
    car.latency = 15
    car.planner.set_route(np.array([(-10, 0), (500, 0)]))
    drive = car.drive(12)
    assert drive.y[drive.time > 6].abs().max() < 0.1


def test_learns_a_steering_offset(rig, road):
    car = rig(road(), speed=10.0)
    car.alter_command = lambda command: command._replace(steering_angle=command.steering_angle + 0.01)
    assert abs(car.drive(14).y.iloc[-1]) < 0.03


def test_waits_when_no_lane_leads_to_the_goal(rig, road):
    car = rig(road(), Goal.stop_at(Pose(-30, 0, 0)))
    assert car.plan() is None
    assert "lanes lead to" in car.planner.waiting_for


def test_by_default_it_waits_behind_a_standing_car_and_stays_out_of_the_oncoming_lane(rig, road):
    drive = rig(road(oncoming=True), speed=8.0, agents=[lambda t: (40, 0)], passes=False).drive(12)
    assert drive.y.abs().max() < 0.5
    assert drive.speed.iloc[-1] == 0


def test_a_pose_that_leaps_back_along_the_road_does_not_crash_it(rig, road):
    car = rig(road(), speed=10.0, start=(400, 0, 0))
    car.drive(0.5)
    state = car.state()
    leapt = state._replace(local=state.local._replace(position=(20.0, 0.0, 0.0)))
    car.planner.observe(leapt)
    plan = car.planner.plan(car.forecasts(leapt.local.stamp))
    assert plan is None or np.isfinite(np.hstack(plan)).all()
