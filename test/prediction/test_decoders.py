import numpy as np
import pytest
import torch
from torch.nn.functional import one_hot

from drive_stack.core.traffic import AgentClass
from drive_stack.prediction import decoders
from drive_stack.prediction.decoders import KNOTS, LEAST_RADIUS, Controls
from drive_stack.prediction.features import SIZE
from drive_stack.prediction.histories import FUTURE_TIMES


def path(speed, acceleration=0.0, turn_rate=0.0, kind=AgentClass.VEHICLE, length=0.0):
    """The box's centre under steady controls, as x + iy."""
    controls = [
        np.arctanh(acceleration / decoders.MAX_ACCELERATION) * decoders.MAX_ACCELERATION / decoders.ACCELERATION_SCALE,
        np.arctanh(turn_rate / decoders.MAX_TURN_RATE) * decoders.MAX_TURN_RATE / decoders.TURN_SCALE,
    ]
    outputs = torch.tensor([[[0] * 5 + [*controls, 0, 0, 0] * KNOTS]]).float()
    body = torch.cat([torch.tensor([length / SIZE, 0]).asinh(), one_hot(torch.tensor(kind), len(AgentClass))])
    return Controls()(outputs, torch.tensor([[speed, 0.0]]), body[None]).mean[0, 0].numpy() @ [1, 1j]


def test_a_steady_acceleration_gives_a_parabola():
    np.testing.assert_allclose(path(5, acceleration=1.5), 5 * FUTURE_TIMES + 0.75 * FUTURE_TIMES**2, atol=1e-3)


def test_a_steady_turn_takes_the_rear_axle_round_a_circle():
    turned = np.exp(0.4j * FUTURE_TIMES)
    axle = -1.5 + 20j * (1 - turned)
    np.testing.assert_allclose(path(8, turn_rate=0.4, length=5), axle + 1.5 * turned, atol=0.01)


@pytest.mark.parametrize(("kind", "radius"), [(AgentClass.VEHICLE, LEAST_RADIUS), (AgentClass.PEDESTRIAN, 1.0)])
def test_only_a_vehicle_cannot_turn_tightly(kind, radius):
    np.testing.assert_allclose(np.abs(path(1, turn_rate=1, kind=kind) - 1j * radius), radius, atol=0.01)
