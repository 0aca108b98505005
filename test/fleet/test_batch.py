import json

import numpy as np
import pytest

from drive_stack.core.errors import InputError
from drive_stack.fleet.batch import run_batch


def copy(source, folder):
    text = source.read_text()
    (folder / "copy.txt").write_text(text)
    if text == "bad":
        raise InputError("it says bad")
    return {"letters": np.int64(len(text)), "mean": np.nan, "failure": "too short" if not text else ""}


@pytest.fixture
def one_core(monkeypatch):
    """A job defined in a test module cannot be sent to a worker; test/cli covers the workers."""
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0})


def inputs(folder, **texts):
    for name, text in texts.items():
        (folder / f"{name}.txt").write_text(text)
    return [folder / f"{name}.txt" for name in texts]


def test_a_failing_input_leaves_nothing_and_the_others_go_on(tmp_path, one_core, capsys):
    out = tmp_path / "out"
    assert not run_batch(copy, [*inputs(tmp_path, a="bad", b="good", c=""), tmp_path / "absent.txt"], out)
    assert sorted(entry.name for entry in out.iterdir()) == ["b", "c", "index.html"]
    assert json.loads((out / "b" / "summary.json").read_text()) == {"letters": 4, "mean": None, "failure": ""}
    said = capsys.readouterr().err
    assert all(cause in said for cause in ("a.txt: it says bad", "c.txt: too short", "absent.txt: No such file"))


def test_a_second_run_keeps_the_users_files_and_a_failed_one_keeps_the_results(tmp_path):
    folder = tmp_path / "out" / "a"
    assert run_batch(copy, inputs(tmp_path, a="first"), folder.parent)
    (folder / "notes.txt").write_text("mine")
    assert run_batch(copy, inputs(tmp_path, a="second"), folder.parent)
    assert not run_batch(copy, inputs(tmp_path, a="bad"), folder.parent)
    assert [(folder / name).read_text() for name in ("copy.txt", "notes.txt")] == ["second", "mine"]


def test_a_result_never_replaces_its_input(tmp_path, capsys):
    (tmp_path / "copy").mkdir()
    assert not run_batch(copy, inputs(tmp_path / "copy", copy="original"), tmp_path)
    assert "would replace the input" in capsys.readouterr().err


def test_a_result_replaces_no_other_file_that_the_job_reads_and_never_goes_into_an_input(tmp_path, capsys, one_core):
    sources = inputs(tmp_path, a="first")
    assert run_batch(copy, sources, tmp_path / "out")
    assert not run_batch(copy, sources, tmp_path / "out", also_read=list((tmp_path / "out" / "a").iterdir()))
    assert "would replace the input" in capsys.readouterr().err
    assert not run_batch(copy, [*sources, tmp_path / "out" / "a" / "copy.txt"], tmp_path / "out")
    assert "would replace the input" in capsys.readouterr().err
    assert not run_batch(copy, [tmp_path / "out"], tmp_path)
    assert "would go into the input" in capsys.readouterr().err


def test_inputs_of_one_name_are_refused(tmp_path):
    with pytest.raises(InputError, match="share one output folder"):
        run_batch(copy, [tmp_path / "monday" / "run.csv", tmp_path / "tuesday" / "run.csv"], tmp_path)


def test_names_stay_text_in_the_index(tmp_path, one_core):
    run_batch(copy, inputs(tmp_path, **{"<img src=x>": "a", "b": "b"}), tmp_path / "out")
    page = (tmp_path / "out" / "index.html").read_text()
    assert "&lt;img src=x&gt;" in page
    assert "<img" not in page
