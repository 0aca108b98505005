import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from drive_stack.core.frames import FrameTree, StaticTransform, edge_between, edge_of
from drive_stack.core.planar import Pose, quaternion_yaw, yaw_quaternion
from drive_stack.core.state import EgoState, Motion


def motion(position, angles):
    return Motion(0.0, position, tuple(Rotation.from_euler("ZYX", angles).as_quat()), (0, 0, 0), (0, 0, 0))


def test_a_mount_is_found_through_a_common_parent():
    tree = FrameTree()
    tree.add(StaticTransform("chassis", "base_link", (-1, 0, 0), yaw_quaternion(0)))
    tree.add(StaticTransform("chassis", "roof", (0, 0, 2), yaw_quaternion(np.pi / 2)))
    tree.add(StaticTransform("roof", "lidar", (1, 0, 0), yaw_quaternion(0)))
    assert tree.base_from("lidar") @ [1, 0, 0, 1] == pytest.approx([1, 2, 2, 1])


def test_a_frame_is_unknown_until_a_rigid_edge_joins_it():
    tree = FrameTree()
    tree.add(StaticTransform("base_link", "imu", (0, 0, 0), (0, 0, 0, 0)))
    tree.add(StaticTransform("a", "b", (0, 0, 0), (0, 0, 0, 1)))
    tree.add(StaticTransform("b", "a", (0, 0, 0), (0, 0, 0, 1)))
    assert tree.base_from("imu") is None
    assert tree.base_from("a") is None
    tree.add(StaticTransform("base_link", "imu", (3, 0, 0), (0, 0, 0, 1)))
    assert tree.base_from("imu")[0, 3] == 3


def test_the_two_published_edges_compose_to_the_pose_in_the_map():
    world, local = motion((500, -20, 7), (2.5, 0.1, -0.05)), motion((3, 4, 1), (-1, 0.08, 0.02))
    tree = FrameTree()
    tree.add(edge_between("map", "odom", world, local))
    tree.add(edge_of("odom", "base_link", local))
    map_from_base = tree.lookup("map", "base_link")
    assert map_from_base[:3, 3] == pytest.approx(world.position)
    assert map_from_base[:3, :3] == pytest.approx(Rotation.from_quat(world.orientation).as_matrix())


def test_the_maps_place_in_odom_carries_one_pose_onto_the_other():
    world, local = motion((500, -20, 0), (2.5, 0, 0)), motion((3, 4, 0), (-1, 0, 0))
    assert EgoState.of(local, world).odom_from_map.compose(world.pose) == pytest.approx(Pose(3, 4, -1))


def test_the_closed_form_yaw_is_scipys():
    for rotation in Rotation.random(20, 1):
        assert quaternion_yaw(*3 * rotation.as_quat()) == pytest.approx(rotation.as_euler("ZYX")[0])
