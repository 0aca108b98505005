"""A network of other sizes that keeps what a trained one has learned."""

import re
from dataclasses import asdict

import torch

from drive_stack.core.errors import InputError
from drive_stack.prediction.network import MultiPath
from drive_stack.prediction.sizes import Sizes

CHANGEABLE = ("heads", "outputs", "neighbours", "segments")


@torch.no_grad()
def grown(trained: MultiPath, sizes: Sizes) -> MultiPath:
    """Added heads start as copies, which bagging then drives apart. Other outputs get a new last layer."""
    old, new = asdict(trained.sizes), asdict(sizes)
    if fixed := [name for name in new if new[name] != old[name] and name not in CHANGEABLE]:
        raise InputError(
            f"the weights fix {fixed[0]} at {old[fixed[0]]}: with --init change only {', '.join(CHANGEABLE)}"
        )
    network, learned = MultiPath(sizes), trained.state_dict()
    for name, values in network.state_dict().items():
        source = re.sub(r"^heads\.(\d+)", lambda match: f"heads.{int(match[1]) % trained.sizes.heads}", name)
        if sizes.outputs == trained.sizes.outputs or ".read.2." not in name:
            values.copy_(learned[source])
    return network
