"""Planning for the futures that may come instead of the expected one.

The starts are optimised against one mode of each agent. The other modes that such a plan would meet are its threats.
It is then optimised again as a tree: one branch for the expected future and one for each threatening agent, weighted
by their probabilities, with the first controls shared. So the car goes on as if all were well, as far as that leaves
it a way out.
"""

import math

import numpy as np

from drive_stack.core.arrays import Array
from drive_stack.planning.bicycle import STEPS, YAW, X, Y
from drive_stack.planning.braking import brake_along
from drive_stack.planning.compilation import entry
from drive_stack.planning.constraints import separation
from drive_stack.planning.ilqr import Tree
from drive_stack.planning.modes import Modes
from drive_stack.planning.problem import Driving
from drive_stack.planning.scene import NODE, ROLE, Car
from drive_stack.planning.starts import ONE_FUTURE, STOP, Candidate, optimised, own_lane, ranked

SHARED_STEPS = 4  # until it is taken to be known which future has come
WATCHED_STEPS = 20  # in which a mode can be a threat
MOST_CONTINGENCIES = 2  # the last takes all further agents at once
EMERGENCY = 4000.0  # the score from which the expected future alone takes all that the car can do
COSTLY = 60.0  # of a score, that contingencies must add for another start or plan to be tried
ALIKE = 0.5  # m within which two plans are the same
FIRM = 2.0  # m/s², the least of the paces that a contingency tries
BINDING_CHANCE = 0.1  # of an agent's threats together, from which they are constraints and not only costs
LEAST_EXPECTED = 0.2  # the weight that the expected future keeps
EMERGENCY_SHARE = 0.05  # of the weights of comfort and of the gaps to a threat, in a contingency
GRAZE = 0.3  # m into a mode's margins that still counts as avoiding it


@entry
def closest_approach(points: Array, obstacles: Array, car: Car, gaps: Array) -> None:
    """Lower each mode's gap to the least that a plan leaves to its box."""
    for step in range(1, WATCHED_STEPS + 1):
        cos, sin = math.cos(points[step, YAW]), math.sin(points[step, YAW])
        x, y = points[step, X] + car.centre_offset * cos, points[step, Y] + car.centre_offset * sin
        for other in obstacles[step]:
            if other["risk"]:
                mode = int(other["mode"])
                gaps[mode] = min(gaps[mode], separation(x, y, cos, sin, other, car).value)


def gaps_to(problem: Driving, points: Array) -> Array:
    gaps = np.full(problem.roles.shape[1], math.inf)
    closest_approach(points, problem.obstacles, problem.car, gaps)
    return gaps


def nodes_of(tree: Tree, shared: int) -> Array:
    """NODE rows. The steps before the fork have the roles that follow those of the futures."""
    nodes = np.zeros(len(tree.steps), NODE)
    nodes["step"], nodes["parent"] = tree.steps, tree.parents
    nodes["future"][tree.futures] = np.arange(len(tree.futures))[:, None]
    nodes["future"][:shared] = len(tree.futures)
    nodes["comfort"] = np.where(np.arange(len(nodes)) <= STEPS, 1.0, EMERGENCY_SHARE)
    return nodes


def expected_future(modes: Modes, row: int) -> tuple[Array, Array, Array]:
    """The roles, nodes and rows of a problem in which each agent takes its expected mode."""
    roles = np.zeros((1, max(len(modes.expected), 1)), ROLE)  # empty obstacles refer to the first mode
    roles[0, np.flatnonzero(modes.expected)] = 1.0, 1.0, 1.0
    return roles, nodes_of(ONE_FUTURE, 0), np.full(STEPS + 2, row)


def futures_for(problem: Driving, points: Array, modes: Modes) -> tuple[Array, Array] | None:
    """The roles (F + 1, K) and probabilities (F,) of the futures that a plan must allow for, if there are several."""
    threats = np.flatnonzero((gaps_to(problem, points)[: len(modes.expected)] < 0) & ~modes.expected)
    if not len(threats):
        return None
    _, agent = np.unique(modes.agent[threats], return_inverse=True)
    chance = np.bincount(agent, modes.probability[threats])
    future = 1 + np.minimum(np.argsort(np.argsort(-chance)), MOST_CONTINGENCIES - 1)
    probabilities = np.bincount(future, chance)
    probabilities[0] = max(1 - chance.sum(), LEAST_EXPECTED)
    probabilities /= probabilities.sum()

    # A constraint that not even braking meets would only wrench the shared controls.
    braking = brake_along(problem.start, points, problem.car.max_braking, problem.car.wheelbase)
    binds = (chance[agent] >= BINDING_CHANCE) & (gaps_to(problem, braking)[threats] > -GRAZE)
    roles = np.repeat(problem.roles, len(probabilities) + 1, axis=0)
    roles["weight"][future[agent], threats] = modes.probability[threats] / np.bincount(future, chance)[future[agent]]
    roles["weight"][-1, threats] = modes.probability[threats]
    roles["spacing"][:, threats] = EMERGENCY_SHARE * roles["weight"][:, threats]
    roles["binds"][future[agent], threats] = roles["binds"][-1, threats] = binds
    return roles, probabilities


def hedged(problem: Driving, option: Candidate, modes: Modes, offset: float, braking: bool = False) -> Candidate:
    """A candidate with its contingencies. A way out that needs `braking` before the fork is only found from a stop."""
    futures = futures_for(problem, option.points, modes)
    if futures is None:
        return option
    roles, probabilities = futures
    tree, own = Tree.forking(STEPS, SHARED_STEPS, probabilities.tolist()), own_lane(problem, offset)
    nodes, rows = nodes_of(tree, SHARED_STEPS), np.full(1 + len(tree.steps), problem.rows[0])
    problem = problem._replace(roles=roles, nodes=nodes, rows=rows)
    start = (False, own, own, STOP.effort) if braking else (True, own, own, FIRM)
    (found,) = optimised(problem, tree, [start], option.points[tree.steps][None])
    return found._replace(familiar=option.familiar)


def with_contingencies(problem: Driving, options: list[Candidate], modes: Modes, offset: float) -> list[Candidate]:
    """The candidates, best first. Contingencies only add to a score, so two trees a cycle are enough."""
    distinct: list[Candidate] = []
    for option in options:
        if all(np.abs(option.points[:, :YAW] - other.points[:, :YAW]).max() > ALIKE for other in distinct):
            distinct.append(option)
    if not distinct or distinct[0].score > EMERGENCY:
        return distinct
    best, *rivals = distinct
    done = [hedged(problem, best, modes, offset)]
    if rivals and rivals[0].rank + COSTLY < done[0].rank:
        done.append(hedged(problem, rivals.pop(0), modes, offset))
    elif best.rank + COSTLY < done[0].rank:
        done.append(hedged(problem, best, modes, offset, braking=True))
    return ranked(done) + rivals
