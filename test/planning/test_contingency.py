import runpy
from pathlib import Path

import numpy as np
import pytest

from drive_stack.planning.modes import central

BENCHMARK = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "contingency.py")


@pytest.mark.parametrize("scene", ["cut_in", "pedestrian"])
def test_is_safer_than_the_likeliest_mode_alone_and_quicker_than_all_modes_at_once(scene):
    table = BENCHMARK["compare"]([BENCHMARK[scene](15.0)])
    assert table.collisions.to_dict() == {"likeliest mode": 1, "all modes": 0, "contingencies": 0}
    lost = table["time lost if not"]
    assert lost["contingencies"] < 0.8 * lost["all modes"]


def test_the_expected_mode_is_one_of_the_many_that_agree_and_not_a_likelier_outlier():
    paths = np.outer([0, 10, 11, 12], np.linspace(0, 1, 9))[None] + 0j
    assert central(paths, np.array([[0.3, 0.22, 0.24, 0.24]])).tolist() == [[False, True, False, False]]
    assert central(paths, np.array([[0.55, 0.15, 0.15, 0.15]])).tolist() == [[True, False, False, False]]
