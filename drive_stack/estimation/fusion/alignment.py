"""Heading without a compass: the rotation that lays the track by odometry onto the fixes.

With points as complex numbers, it is the angle of Σ conj(d − d̄)(z − z̄). That holds in either gear and in bends.
"""

import cmath
import math

from drive_stack.estimation import inference
from drive_stack.estimation import states as s
from drive_stack.estimation.compiled import kernel
from drive_stack.estimation.fusion.receiver import learn_misfit
from drive_stack.estimation.observations import Model, Observation
from drive_stack.estimation.records import Belief, Sample, Sensor, present, turn_is_sensed
from drive_stack.estimation.vectors import FORWARD, ZERO

MEMORY = (15.0, 1.5)  # s for which a pair counts, with and without a sensor of the turn rate
LEAST_SPREAD = 0.5  # m, the root mean square of the track about its middle
LEAST_NOISE = 0.05**2  # m²
LEAST_VARIANCE = 0.02**2  # rad², for the drift of odometry
KNOWN_SPEED = 2.0  # m/s, the standard deviation below which odometry is of use
JUMP = (5.0, 0.5)  # a step differs from odometry's by so many standard deviations, and this share: begin again
CHORD_TIME = 0.45  # s, the least over which a speed is taken from two fixes
CHORD_LAG = 0.5  # m/s², the acceleration that makes a chord's speed out of date


@kernel
def add_pair(belief: Belief, sample: Sample, stated: float) -> None:
    sums, fix = belief.alignment, complex(sample.value[0], sample.value[1])
    antenna = complex(sample.place[0], sample.place[1]) * cmath.exp(1j * belief.odom[3])
    track = complex(belief.odom[0], belief.odom[1]) + antenna
    step = abs(track - sums.last_d)
    jumped = abs(abs(fix - sums.last_z) - step) > JUMP[0] * math.sqrt(2 * stated + LEAST_NOISE) + JUMP[1] * step
    kept = math.exp((sums.last_time - belief.now) / MEMORY[0 if turn_is_sensed(belief) else 1])
    if not sums.weight or jumped or belief.covariance[s.VX, s.VX] > KNOWN_SPEED**2:
        sums.first_d, sums.first_z, sums.began, kept = track, fix, belief.now, 0.0
    d, z = track - sums.first_d, fix - sums.first_z
    sums.weight = kept * sums.weight + 1.0
    sums.d, sums.z, sums.dz = kept * sums.d + d, kept * sums.z + z, kept * sums.dz + d.conjugate() * z
    sums.dd, sums.zz = kept * sums.dd + abs(d) ** 2, kept * sums.zz + abs(z) ** 2
    sums.last_d, sums.last_z, sums.last_time = track, fix, belief.now


@kernel
def heading(belief: Belief, stated: float) -> tuple[float, float]:
    """The present yaw in the map frame and its variance, which is infinite until the vehicle has moved."""
    sums = belief.alignment
    spread = sums.dd - abs(sums.d) ** 2 / sums.weight
    if sums.weight < 2.0 or spread < LEAST_SPREAD**2 * sums.weight:
        return 0.0, math.inf
    match = sums.dz - sums.d.conjugate() * sums.z / sums.weight
    if abs(match) < spread / 2:  # the wheels turn, but the fixes hardly move
        return 0.0, math.inf
    # Only with wheels is the track's length known, and a wrong length the fixes' fault.
    explained = 2 * abs(match) - spread if present(belief, Sensor.WHEEL) else abs(match) ** 2 / spread
    misfit = (sums.zz - abs(sums.z) ** 2 / sums.weight - explained) / (2 * sums.weight)
    span = min(belief.now - sums.began, 2 * MEMORY[0])
    # A random walk that gains the variance w scatters about its mean by w / 6, and a track of length l by l² / 12.
    if not belief.placed:
        learn_misfit(belief, 6 * (misfit - stated - LEAST_NOISE), span)
    wandered = max(belief.receiver.wander * stated * span, 6 * misfit)
    variance = (stated + LEAST_NOISE + wandered * sums.weight / 12) / spread
    return cmath.phase(match) + belief.odom[3], variance + LEAST_VARIANCE


@kernel
def fuse_chord_speed(belief: Belief, sample: Sample, stated: float) -> None:
    """Without wheels or a heading, the distance between two fixes is all that tells the speed."""
    sums, fix = belief.alignment, complex(sample.value[0], sample.value[1])
    seconds = belief.now - sums.chord_time
    if sums.weight and seconds < max(CHORD_TIME, min(math.sqrt(stated), 2.0)):
        return
    if sums.weight and not present(belief, Sensor.WHEEL):
        noise = 2 * belief.receiver.white * stated / seconds**2
        speed = math.sqrt(max(abs(fix - sums.chord_z) ** 2 / seconds**2 - 2 * noise, 0.0))
        reversing = belief.state[s.VX] < -math.sqrt(belief.covariance[s.VX, s.VX])
        present_speed = (-speed if reversing else speed) + belief.recent_acceleration * seconds / 2
        what = Observation(Model.VELOCITY, FORWARD, ZERO, 0.0, 0.0)
        inference.correct(belief, what, present_speed, noise + (CHORD_LAG * seconds / 2) ** 2)
    sums.chord_z, sums.chord_time = fix, belief.now
