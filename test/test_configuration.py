import subprocess
import sys
from pathlib import Path

import pytest

from drive_stack.configuration import load_parameters
from drive_stack.core.errors import InputError

ROOT = Path(__file__).parent.parent


@pytest.fixture
def file(tmp_path):
    def write(*entries, name="params.yaml"):
        path = tmp_path / name
        path.write_text("".join(f"{node}:\n  ros__parameters:\n    {body}\n" for node, body in entries))
        return path

    return write


@pytest.mark.parametrize("spelling", ["50", "50.0", "5e1"])
def test_a_number_is_one_value_however_it_is_spelt(file, spelling):
    speed = load_parameters([file(("/**", f"vehicle: {{max_speed: {spelling}}}"))]).vehicle.max_speed
    assert (speed, type(speed)) == (50.0, float)


def test_later_sources_override_earlier_ones_key_by_key(file):
    first = file(("/**", "vehicle: {wheelbase: 2, width: 1.5, length: 4}"), name="a.yaml")
    second = file(("planner", "vehicle.width: 1.7"), name="b.yaml")
    vehicle = load_parameters(
        [first, second], defaults={"vehicle.wheelbase": 3, "vehicle.max_speed": 9}, overrides={"vehicle.length": "5"}
    ).vehicle
    assert (vehicle.wheelbase, vehicle.width, vehicle.length, vehicle.max_speed) == (2, 1.7, 5, 9)


@pytest.mark.parametrize(
    ("node", "body", "complaint"),
    [
        ("/**", "vehicle: {wheelbse: 2.7}", "did you mean vehicle.wheelbase"),
        ("/**", "wheelbase: 2.7", "did you mean vehicle.wheelbase"),
        ("/**", "vehicle: {wheelbase: 2700}", "vehicle.wheelbase is 2700.*15"),
        ("/**", "vehicle: {wheelbase: '2,7'}", "vehicle.wheelbase is '2,7'"),
        ("/**", "vehicle: {wheelbase: true}", "vehicle.wheelbase cannot be true"),
        ("/**", "vehicle: {wheelbase: }", "vehicle.wheelbase is None"),
        ("/**", "vehicle: {max_speed: .nan}", "vehicle.max_speed is nan"),
        ("/**", "map: {origin: {altitude: .inf}}", "finite"),
        ("/**", "predictor: {device: gpu}", "'auto', 'cpu' or 'cuda'"),
        ("/**", "vehicle: {width: 1, width: 2}", "duplicate key"),
        ("/**", "vehicle: {width: 1", "not valid YAML"),
        ("estimater", "vehicle: {wheelbase: 2.7}", "did you mean estimator"),
        ("ekf_filter_node", "frequency: 30", "matches no node"),
    ],
)
def test_a_wrong_file_is_refused_with_its_name_and_the_cause(file, node, body, complaint):
    with pytest.raises(InputError, match=f"params.yaml.*{complaint}"):
        load_parameters([file((node, body))])


@pytest.mark.parametrize("text", ["", "vehicle:\n  wheelbase: 2.7\n", "- 1\n"])
def test_yaml_that_is_no_parameter_file_says_what_is_missing(tmp_path, text):
    (tmp_path / "plain.yaml").write_text(text)
    with pytest.raises(InputError, match="ros__parameters"):
        load_parameters([tmp_path / "plain.yaml"])


def test_entries_for_other_nodes_and_namespaces_are_passed_over(file):
    path = file(("/a/**", "vehicle.width: 1"), ("/ab/gate", "vehicle.width: 2"), ("lidar_driver", "rpm: 600"))
    assert [load_parameters([path], namespace=name).vehicle.width for name in ("a", "/ab")] == [1, 2]
    with pytest.raises(InputError, match="matches no node"):
        load_parameters([path], namespace="")
    with pytest.raises(InputError, match="two values"):
        load_parameters([path])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    example, saved = ROOT / "config" / "example_vehicle.yaml", tmp_path / "saved.yaml"
    saved.write_text(example.read_text(), encoding=encoding, newline="\r\n")
    assert repr(load_parameters([saved])) == repr(load_parameters([example]))


def test_the_reference_page_is_current():
    page = subprocess.check_output([sys.executable, ROOT / "tools" / "parameter_reference.py"], encoding="utf-8")
    assert page == (ROOT / "docs" / "parameters.md").read_text(encoding="utf-8")
