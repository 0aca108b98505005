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
MOST_TREES = 2  # in a cycle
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


def hedged(problem: Driving, option: Candidate, modes: Modes, offset: float) -> Candidate:
    """A candidate with its contingencies."""
    futures = futures_for(problem, option.points, modes)
    if futures is None:
        return option
    roles, probabilities = futures
    tree, own = Tree.forking(STEPS, SHARED_STEPS, probabilities.tolist()), own_lane(problem, offset)
    nodes, rows = nodes_of(tree, SHARED_STEPS), np.full(1 + len(tree.steps), problem.rows[0])
    problem = problem._replace(roles=roles, nodes=nodes, rows=rows)
    # A way out that needs braking before the fork is not found from the plan itself.
    starts = [(True, own, own, 0.0), (False, own, own, STOP.effort)]
    found = optimised(problem, tree, starts, np.array([option.points[tree.steps]] * len(starts)))
    return min(found, key=lambda each: each.score)._replace(familiar=option.familiar)


def with_contingencies(problem: Driving, options: list[Candidate], modes: Modes, offset: float) -> list[Candidate]:
    """The candidates, best first. Contingencies only add to a score, so most need not be given any."""
    done: list[Candidate] = []
    for option in options[:MOST_TREES]:
        if all(option.rank < other.rank for other in done):
            done.append(hedged(problem, option, modes, offset))
    return ranked(done) + options[len(done) :]
