"""Polylines, as arrays of points (N, 2)."""

import numpy as np

from drive_stack.core.arrays import Array


def arc_length(line: Array) -> Array:
    """The distance along the line at each point, from 0."""
    return np.concatenate([[0.0], np.cumsum(np.hypot(*np.diff(line, axis=0).T))])


def points_at(line: Array, distances: Array) -> Array:
    """The points at distances along the line, held at its ends."""
    along = arc_length(line)
    return np.stack([np.interp(distances, along, line[:, 0]), np.interp(distances, along, line[:, 1])], axis=-1)


def resample(line: Array, count: int) -> Array:
    """`count` evenly spaced points from end to end."""
    return points_at(line, np.linspace(0, arc_length(line)[-1], count))
