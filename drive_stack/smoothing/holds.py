"""Loggers, phones above all, that sample a slower receiver and so send each of its fixes several times."""

import numpy as np

from drive_stack.core.arrays import Array

LEAST_HOLDS = 10  # distinct fixes that show the receiver's own period


def at_own_rate(time: Array, place: Array) -> Array:
    """Which fixes to keep: all, unless most are repeated; then one for each of the receiver's periods."""
    is_new = np.r_[True, np.diff(place) != 0]
    begin, end, run = time[is_new], time[np.r_[is_new[1:], True]], np.cumsum(is_new) - 1
    if len(begin) < LEAST_HOLDS or not np.median(end - begin) > 0 or not (period := np.median(np.diff(begin))) > 0:
        return np.ones(len(time), bool)
    # After a pause of the logger, the first value is of unknown age unless it is held for a whole period.
    is_stale = np.r_[True, begin[1:] - end[:-1] > period] & (end - begin < period - 1.5 * np.median(np.diff(time)))
    is_due = np.diff((time - begin[run]) // period, prepend=0) > 0
    return np.where(is_new, ~is_stale[run], is_due & (end[run] - time > period / 2))
