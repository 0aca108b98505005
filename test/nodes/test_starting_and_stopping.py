import signal
import subprocess
import sys

import psutil
import pytest

from drive_stack.configuration import NODES


def statuses(diagnostics):
    return {status.name: status.message for message in diagnostics for status in message.status}


def test_with_no_input_four_processes_wait_disengaged_and_leave_cleanly(launch, topics):
    from rcl_interfaces.srv import GetParameters, SetParameters
    from rclpy.parameter import Parameter
    from std_srvs.srv import SetBool

    stack = launch(namespace="car")
    diagnostics, commands = stack.listen(topics.DIAGNOSTICS), stack.listen(topics.COMMAND, "/car/control/command")
    stack.until(lambda: len(statuses(diagnostics)) == len(NODES) and commands)
    said = statuses(diagnostics)
    assert "waiting for" in said["/car/estimator"]
    assert said["/car/predictor"] == "waiting for perception/tracks"
    assert said["/car/planner"] == "waiting for prediction/forecasts"
    assert said["/car/gate"].startswith("disengaged")

    reply = stack.call(SetBool, "/car/gate/engage", SetBool.Request(data=True))
    assert not reply.success
    assert "example vehicle" in reply.message
    read = stack.call(GetParameters, "/car/gate/get_parameters", GetParameters.Request(names=["vehicle.wheelbase"]))
    assert read.values[0].double_value == 2.7
    change = SetParameters.Request(parameters=[Parameter("vehicle.example", value=False).to_parameter_msg()])
    assert not stack.call(SetParameters, "/car/gate/set_parameters", change).results[0].successful

    processes = stack.nodes()
    assert set(processes) == set(NODES)
    stack.process.send_signal(signal.SIGINT)
    assert stack.wait() == 0
    assert "Traceback" not in stack.output
    assert not psutil.wait_procs(processes.values(), 5)[1]
    assert {command.drive.speed for command in commands} == {0}


def test_a_route_that_cannot_be_read_ends_the_launch_before_any_node_starts(launch, tmp_path):
    (tmp_path / "states.csv").write_text("stamp,x,y\n")
    stack = launch(route="states.csv")
    assert stack.wait() != 0
    assert "states.csv needs one column each of latitude" in stack.output
    assert "process started" not in stack.output


def test_the_nodes_do_not_outlive_a_terminated_launch(launch, topics):
    stack = launch()
    diagnostics = stack.listen(topics.DIAGNOSTICS)
    stack.until(lambda: len(statuses(diagnostics)) == len(NODES))
    processes = stack.nodes().values()
    stack.process.terminate()
    stack.process.wait(30)
    left = psutil.wait_procs(processes, 10)[1]
    assert [process for process in left if process.status() != psutil.STATUS_ZOMBIE] == []


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("vehicle: {wheelbse: 2.7}", "did you mean vehicle.wheelbase"),
        ("vehicle: {wheelbase: 2.7}", "not set: vehicle.length"),
        (
            "{vehicle: {wheelbase: 2, length: 4, width: 2, rear_overhang: 1}, goal: absent.yaml}",
            "absent.yaml: No such file",
        ),
    ],
)
def test_wrong_parameters_end_the_launch_with_the_cause(launch, tmp_path, body, complaint):
    (tmp_path / "car.yaml").write_text(f"/**:\n  ros__parameters:\n    {body}\n")
    stack = launch(params="car.yaml")
    assert stack.wait() != 0
    assert complaint in stack.output
    assert "Traceback" not in stack.output


def test_a_node_started_by_itself_is_as_strict(ros):
    done = subprocess.run(["gate", "--ros-args", "-p", "vehicle.widht:=2"], capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert "did you mean vehicle.width" in done.stderr


def test_the_gate_loads_neither_torch_nor_numba(ros):
    program = "import sys, drive_stack.nodes.gate; print(*sorted({'torch', 'numba'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []


def test_no_simulation_starts_beside_a_vehicles_sensors(launch, topics, ros, request):
    from sensor_msgs.msg import Imu

    driver = ros.create_node("imu_driver")
    request.addfinalizer(driver.destroy_node)
    driver.create_publisher(Imu, topics.IMU.name, 1)

    def is_refused_at_once():
        stack = launch(scenario="town")
        assert stack.wait() != 0
        assert "already publishes imu/data" in stack.output
        return "process started" not in stack.output

    # On a busy machine discovery can outlast the launch's own look, and then the simulator refuses instead.
    assert any(is_refused_at_once() for _ in range(3))


def test_a_simulation_ends_when_a_vehicles_sensors_appear(launch, topics):
    from nav_msgs.msg import Odometry

    stack = launch(scenario="town")
    stack.until(lambda: "process started" in stack.output)
    stack.node.create_publisher(Odometry, topics.WHEEL.name, 1)
    assert stack.wait() != 0
    assert "already publishes wheel/odometry" in stack.output
