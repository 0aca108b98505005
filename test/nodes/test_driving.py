import json

import numpy as np
import pandas as pd
import pytest

from drive_stack.messages.fields import read_time


def results(folder):
    return json.loads((folder / "summary.json").read_text()), pd.read_csv(folder / "ego.csv")


def test_the_nodes_drive_the_town_to_its_goal(launch, tmp_path):
    stack = launch(scenario="town")
    assert stack.wait() == 0, stack.output
    summary, ego = results(tmp_path / "out" / "town")
    assert summary["failure"] == ""
    assert ego.speed.iloc[-1] < 0.3
    assert summary["verdict"] in stack.output
    assert "tracks to command" in stack.output.replace("_", " ")
    assert "<canvas" in (tmp_path / "out" / "town" / "report.html").read_text()


@pytest.mark.parametrize(
    ("victim", "output", "timeout"),
    [("estimator", "LOCAL_ODOMETRY", 0.2), ("predictor", "FORECASTS", 0.5), ("planner", "PLANNED_COMMAND", 0.2)],
)
def test_the_gate_stops_the_car_when_a_node_is_killed(launch, topics, tmp_path, victim, output, timeout):
    stack = launch(scenario="town")
    commands, outputs = stack.listen(topics.COMMAND), stack.listen(getattr(topics, output))
    stack.until(lambda: commands and commands[-1].drive.speed > 4)
    stack.nodes()[victim].kill()
    stack.until(lambda: commands[-1].drive.speed == 0)
    stop = len(commands)
    stopped_at = read_time(commands[-1].header.stamp)
    stack.until(lambda: stack.output.count("process started") == 6)
    assert stack.wait() != 0
    assert {command.drive.speed for command in commands[stop:]} == {0}
    last_heard = max(stamp for stamp in (read_time(each.header.stamp) for each in outputs) if stamp <= stopped_at)
    assert stopped_at - last_heard < timeout + 0.3  # simulated time
    summary, ego = results(tmp_path / "out" / "town")
    assert summary["verdict"] == "disengaged"
    assert ego.speed.iloc[-1] < 0.3


def test_a_goal_pose_replaces_the_goal_and_tf_agrees_with_the_odometry(launch, topics):
    from geometry_msgs.msg import PoseStamped
    from tf2_ros import Buffer, TransformListener

    stack, tree = launch(scenario="town"), Buffer()
    TransformListener(tree, stack.node)
    goals = stack.node.create_publisher(PoseStamped, topics.GOAL_POSE.name, 1)
    odometry, paths = stack.listen(topics.ODOMETRY), stack.listen(topics.PATH)
    stack.until(lambda: paths and odometry and odometry[-1].twist.twist.linear.x > 1)

    seen = odometry[-10]
    by_tf = tree.lookup_transform("map", "base_link", seen.header.stamp).transform.translation
    assert (by_tf.x, by_tf.y) == pytest.approx((seen.pose.pose.position.x, seen.pose.pose.position.y), abs=1e-6)

    goal = PoseStamped(header=seen.header, pose=seen.pose.pose)
    yaw = 2 * np.arctan2(goal.pose.orientation.z, goal.pose.orientation.w)
    goal.pose.position.x += 20 * np.cos(yaw)
    goal.pose.position.y += 20 * np.sin(yaw)
    goals.publish(goal)
    stack.until(lambda: odometry[-1].twist.twist.linear.x < 0.1)
    rest = odometry[-1].pose.pose.position
    assert np.hypot(rest.x - goal.pose.position.x, rest.y - goal.pose.position.y) < 2.5


def test_an_empty_route_stops_the_car(launch, topics, tmp_path):
    from nav_msgs.msg import Path

    stack = launch(scenario="town")
    routes, commands = stack.node.create_publisher(Path, topics.ROUTE.name, 1), stack.listen(topics.COMMAND)
    stack.until(lambda: commands and commands[-1].drive.speed > 2)
    routes.publish(Path())
    assert stack.wait() != 0
    summary, ego = results(tmp_path / "out" / "town")
    assert (summary["verdict"], ego.speed.iloc[-1]) == ("disengaged", 0)
