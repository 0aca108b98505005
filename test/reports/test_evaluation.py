import json
import sys

import numpy as np
import pandas as pd
import pytest

from drive_stack.cli.main import main


@pytest.fixture
def command(monkeypatch):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["drive-stack", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code

    return run


@pytest.fixture
def braking(tmp_path):
    """Cars that brake at 3 m/s² once their 2 s of history are over, which nothing foretells."""
    case, frame = np.indices((8, 50)).reshape(2, -1)
    x = (12 + case) * frame / 10 - 1.5 * (frame / 10 - 1.9).clip(0) ** 2
    rows = {"case_id": case, "track_id": "<img src=x>", "timestamp_ms": 100 * frame, "x": x, "y": 0.0}
    pd.DataFrame(rows).to_csv(tmp_path / "braking.csv", index=False)
    return tmp_path / "braking.csv"


def test_weights_trained_on_a_table_score_better_on_it_and_the_report_keeps_ids_as_text(command, braking, tmp_path):
    assert (
        command("train", braking, "--init", "default", "--steps", 12, "--batch", 16, "--rate", 1e-3, "-o", tmp_path)
        == 0
    )
    assert command("evaluate", braking, "-o", tmp_path / "before", "--no-report") == 0
    assert command("evaluate", braking, "-o", tmp_path / "after", "--weights", tmp_path / "weights.safetensors") == 0
    before, after = (json.loads((tmp_path / name / "braking/summary.json").read_text()) for name in ("before", "after"))
    assert after["constant_velocity_fde"] == pytest.approx(13.5, abs=0.01)
    assert after["min_fde"] < 0.5 * before["min_fde"]
    scores = pd.read_parquet(tmp_path / "after/braking/scores.parquet")
    assert scores[["case_id", "timestamp_ms"]].to_numpy().tolist() == [[case, 1900] for case in range(8)]
    page = (tmp_path / "after/braking/report.html").read_text()
    assert "Worst 4" in page
    assert "&lt;img src=x" in page
    assert "img src=x>" not in page


def test_a_faulty_table_stops_training_with_its_name_and_keeps_the_prepared_data(command, braking, tmp_path):
    assert command("train", braking, "--steps", 0, "-o", tmp_path) == 0
    (tmp_path / "faulty.csv").write_text("track_id,x,y\n")
    assert "faulty.csv: no column timestamp_ms" in command("train", braking, tmp_path / "faulty.csv", "-o", tmp_path)
    assert [file.name for file in (tmp_path / "prepared").iterdir()] == ["district_00000.npz"]
