"""Targets among other agents, from any number of moments: what one call of the network is made from."""

from typing import NamedTuple

import torch
from torch import Tensor

from drive_stack.prediction.features import Agents
from drive_stack.prediction.histories import Histories


class Roles(NamedTuple):
    """For each of B targets, numbers of agents. Those of one moment follow each other."""

    target: Tensor  # (B,)
    ego: Tensor  # (B,) the vehicle itself; -1 without one
    first: Tensor  # (B,) the first agent of the target's moment
    agents: Tensor  # (B,) how many that has

    def cast(self, agents: Agents, crowd: int) -> tuple[Agents, Agents, Tensor]:
        """The targets, the vehicle as each sees it, and the numbers (B, crowd) of the others, padded with -1."""
        places = torch.arange(crowd, device=self.first.device)
        others = self.first[:, None] + places
        others = torch.where((places < self.agents[:, None]) & (others != self.target[:, None]), others, -1)
        ego = agents.take(self.ego)
        return agents.take(self.target), ego._replace(seen=ego.seen & (self.ego >= 0)[:, None]), others


class Scene(NamedTuple):
    histories: Histories  # (A,)
    roles: Roles
    crowd: int  # no moment has more agents

    def to(self, device: torch.device) -> "Scene":
        return Scene(self.histories.to(device), Roles(*(values.to(device) for values in self.roles)), self.crowd)
