"""Three-vectors as tuples, which compiled code keeps in registers."""

from drive_stack.core.arrays import Array
from drive_stack.core.sensors import Vector
from drive_stack.estimation.compiled import kernel

ZERO = (0.0, 0.0, 0.0)
FORWARD, LEFT, UP = AXES = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)


@kernel
def read(array: Array, start: int) -> Vector:
    return array[start], array[start + 1], array[start + 2]


@kernel
def write(array: Array, start: int, a: Vector) -> None:
    array[start], array[start + 1], array[start + 2] = a


@kernel
def accumulate(array: Array, start: int, a: Vector) -> None:
    write(array, start, plus(read(array, start), a))


@kernel
def plus(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@kernel
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@kernel
def times(factor: float, a: Vector) -> Vector:
    return factor * a[0], factor * a[1], factor * a[2]


@kernel
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
