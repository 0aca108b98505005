"""A perception frame's boxes, placed in a fixed frame. Points are complex numbers, x + iy."""

import cmath
import math

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.core.state import Motion
from drive_stack.core.traffic import AgentClass, Tracks
from drive_stack.prediction.compiled import entry, kernel

LARGEST_SIZE = 100.0  # m
FARTHEST = 1e4  # m from the vehicle; a detection beyond it is as broken as one that is not finite
CLASSES = len(AgentClass)

DETECTION = np.dtype(
    [
        ("id", int),  # a hash of the tracker's id; 0 without one
        ("position", complex),  # finite
        ("yaw", float),  # NaN if unknown
        ("length", float),  # 0 if unknown
        ("width", float),
        ("kind", int),
    ]
)


def detections(tracks: Tracks, fixed_from_frame: Array, vehicle: complex) -> Array:
    """The boxes as DETECTION records. One without a position is left out; any other broken value counts as unknown."""
    found = np.zeros(len(tracks.ids), DETECTION)
    found["id"], found["kind"] = [hash(name) if name else 0 for name in tracks.ids], tracks.classes
    boxes = [np.reshape(values, (-1, width)) for values, width in zip(tracks[3:6], (3, 4, 2), strict=True)]
    return found[_placed(found, np.concatenate(boxes, axis=1, dtype=float), fixed_from_frame, vehicle)]


def carried_on(motion: Motion, gap: float) -> Array:
    """The 4 x 4 transform from base_link into the motion's frame, after `gap` seconds more at its twist."""
    numbers = [*motion.position, *motion.orientation, *motion.velocity, *motion.turn_rate]
    return _carried_on(np.array(numbers, float), float(gap))


@entry
def _placed(found: Array, boxes: Array, transform: Array, vehicle: complex) -> Array:
    """Fill in the detections from boxes (N, 9), and say which have a position."""
    placed, origin = np.zeros(len(found), np.bool_), complex(transform[0, 3], transform[1, 3])
    for row in range(len(found)):
        x, y, z, qx, qy, qz, qw, length, width = boxes[row]
        box = found[row]
        # A box of unknown height is still in the way.
        box["position"] = origin + _on_ground(transform, (x, y, z if math.isfinite(z) else 0.0))
        facing = _on_ground(transform, _rotated((qx, qy, qz, qw), (1.0, 0.0, 0.0)))
        box["yaw"] = cmath.phase(facing) if cmath.isfinite(facing) and facing != 0 else math.nan
        box["length"] = length if 0 < length < LARGEST_SIZE else 0.0
        box["width"] = width if 0 < width < LARGEST_SIZE else 0.0
        box["kind"] = box["kind"] if 0 <= box["kind"] < CLASSES else AgentClass.UNKNOWN.value
        placed[row] = abs(box["position"] - vehicle) < FARTHEST
    return placed


@entry
def _carried_on(motion: Array, gap: float) -> Array:
    """The velocity acts in the attitude halfway through the gap."""
    x, y, z, qx, qy, qz, qw, forward, left, up, roll_rate, pitch_rate, yaw_rate = motion
    attitude = _unit((qx, qy, qz, qw))
    rate = math.sqrt(roll_rate**2 + pitch_rate**2 + yaw_rate**2)
    scale = math.sin(rate * gap / 4) / rate if rate > 0 else 0.0
    half_turn = scale * roll_rate, scale * pitch_rate, scale * yaw_rate, math.cos(rate * gap / 4)
    transform = np.zeros((4, 4))
    for column, axis in enumerate(((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))):
        for row, value in enumerate(_rotated(attitude, _rotated(half_turn, _rotated(half_turn, axis)))):
            transform[row, column] = value
    velocity = _rotated(attitude, _rotated(half_turn, (forward, left, up)))
    for row, start in enumerate((x, y, z)):
        transform[row, 3] = start + gap * velocity[row]
    transform[3, 3] = 1.0
    return transform


@kernel
def _unit(quaternion: tuple[float, ...]) -> tuple[float, ...]:
    x, y, z, w = quaternion
    length = math.sqrt(x * x + y * y + z * z + w * w)
    return x / length, y / length, z / length, w / length


@kernel
def _rotated(quaternion: tuple[float, ...], vector: tuple[float, ...]) -> tuple[float, ...]:
    """q v q*, which a quaternion of another length than 1 also scales."""
    (x, y, z, w), (a, b, c) = quaternion, vector
    kept, along = w * w - x * x - y * y - z * z, 2 * (x * a + y * b + z * c)
    return (
        kept * a + along * x + 2 * w * (y * c - z * b),
        kept * b + along * y + 2 * w * (z * a - x * c),
        kept * c + along * z + 2 * w * (x * b - y * a),
    )


@kernel
def _on_ground(transform: Array, vector: tuple[float, ...]) -> complex:
    """A vector turned by the transform, and seen from above."""
    turned = 0j
    for axis in range(3):
        turned += complex(transform[0, axis], transform[1, axis]) * vector[axis]
    return turned
