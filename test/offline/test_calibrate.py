import json
import os
from dataclasses import replace

import pytest
import typer

from drive_stack.cli.calibrate import calibrate as command
from drive_stack.configuration import load_parameters
from drive_stack.core.errors import InputError
from drive_stack.offline.calibrate import calibrate
from drive_stack.simulation.manual_drive import MISCALIBRATED


def test_the_command_goes_on_past_a_bad_bag_and_writes_a_file_for_params(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "70")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})  # workers take longer to start than to calibrate
    bags, params, output = [tmp_path / f"{name}.mcap" for name in "abc"], tmp_path / "car.yaml", tmp_path / "out"
    for seed, bag in enumerate(bags[:2]):
        replace(MISCALIBRATED, seconds=50.0, seed=seed).record(bag)
    bags[2].write_text("not a bag")
    params.write_text("/**: {ros__parameters: {vehicle: {wheelbase: 2.7, width: 1.9}, frames: {base: 'base_link'}}}")
    with pytest.raises(typer.Exit):
        command(bags, output, [params])
    found, summary = load_parameters([output / "combined/vehicle.yaml"]), (output / "combined/summary.json").read_text()
    assert (found.vehicle.wheelbase, found.vehicle.width) == (2.7, 1.9)
    assert found.vehicle.steering_ratio == pytest.approx(MISCALIBRATED.steering_ratio, rel=0.01)
    assert found.gnss.delay == json.loads(summary)["gnss.delay"] == pytest.approx(MISCALIBRATED.fix_delay, abs=0.01)
    assert load_parameters([output / "a/vehicle.yaml"]).wheel.scale == pytest.approx(
        MISCALIBRATED.wheel_scale, abs=0.003
    )
    assert "vehicle.understeer" in (output / "combined/report.html").read_text()
    assert "vehicle.steering_ratio" in capsys.readouterr().out

    pooled = (output / "combined/vehicle.yaml").read_text()
    with pytest.raises(InputError, match="would replace the input"):
        command(bags[:2], output, [output / "combined/vehicle.yaml"], duration=15.0, report=False)
    assert (output / "combined/vehicle.yaml").read_text() == pooled


def test_a_parameter_file_that_is_an_input_is_not_replaced(tmp_path):
    bag, given = tmp_path / "a.mcap", tmp_path / "a/vehicle.yaml"
    replace(MISCALIBRATED, seconds=15.0).record(bag)
    given.parent.mkdir()
    given.write_text(text := "/**: {ros__parameters: {vehicle: {wheelbase: 2.7}}}")
    with pytest.raises(typer.Exit):
        command([bag], tmp_path, [given])
    assert given.read_text() == text


def test_a_real_highway_shows_its_late_fixes_but_not_its_steering(data):
    drive = data / "drives/comma_highway"
    table = calibrate([drive], load_parameters([drive / "params.yaml"])).table
    assert table.value["gnss.delay"] == pytest.approx(0.08, abs=0.02)
    assert table.value[["vehicle.steering_ratio", "gnss.mount.x"]].isna().all()


def test_a_real_lap_shows_its_steering_ratio_and_its_antenna(data):
    given = {"vehicle.wheelbase": 3.02, "vehicle.steering_ratio": 15.87, "gnss.sigma": 0.05}
    table = calibrate([data / "drives/genesis_fast_lap"], load_parameters(overrides=given)).table
    assert table.value["vehicle.steering_ratio"] == pytest.approx(14.2, abs=0.3)
    assert table.value["gnss.mount.x"] == pytest.approx(1.43, abs=0.15)
