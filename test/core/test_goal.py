import numpy as np
import pytest

from drive_stack.core.documents import read_document, write_document
from drive_stack.core.errors import InputError
from drive_stack.core.goal import Goal, Target
from drive_stack.core.planar import Pose


def test_a_goal_pose_is_reached_only_at_rest_facing_its_way():
    goal = Goal.stop_at(Pose(10, 5, np.pi))
    assert goal.reached(3, Pose(11, 5.5, -3.0), 0.0)
    assert not goal.reached(3, Pose(11, 5.5, -3.0), 2.0)
    assert not goal.reached(3, Pose(11, 5.5, 0.0), 0.0)
    assert not goal.reached(3, Pose(10, 8, np.pi), 0.0)


def test_any_one_target_suffices():
    goal = Goal((Target(time=(1, 2)), Target(time=(5, 6), speed=(3, 4))))
    assert [goal.reached(time, Pose(), 3.5) for time in (0, 2, 4, 5)] == [False, True, False, True]


def test_a_goal_survives_its_file(tmp_path):
    goal = Goal((*Goal.stop_at(Pose(5e6, 1, 2)).targets, Target(time=(1e-5, 2))))
    write_document(goal, tmp_path / "goal.yaml")
    assert read_document(Goal, tmp_path / "goal.yaml") == goal


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("targets: []", "at least one target"),
        ("targets: [{tme: [1, 2]}]", "tme"),
        ("targets: [{time: [2, 1]}]", "time must run from low to high"),
        ("targets: [{speed: [0, .nan]}]", "speed must run from low to high"),
        ("targets: [{region: [[0, 0], [1, 1]]}]", "three corners"),
    ],
)
def test_a_wrong_goal_file_names_its_fault(tmp_path, text, complaint):
    (tmp_path / "goal.yaml").write_text(text)
    with pytest.raises(InputError, match=complaint):
        read_document(Goal, tmp_path / "goal.yaml")
