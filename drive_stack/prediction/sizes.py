"""The network's configuration, which every weights file carries."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace

from drive_stack.core.errors import InputError

FORECAST_MODES = 6  # to which the heads' modes are reduced
OUTPUTS = ("positions", "controls")
MOST_SEGMENTS = 192  # that the road index offers to a target


@dataclass(frozen=True)
class Sizes:
    """The defaults are the compact network's."""

    modes: int = 6  # of each head
    neighbours: int = 16
    segments: int = 96
    blocks: int = 3  # of each gating stack
    history_width: int = 64
    neighbour_memory: int = 48
    interaction_width: int = 96
    road_width: int = 64
    decoder_width: int = 192
    heads: int = 1
    outputs: str = "positions"

    @property
    def forecast_modes(self) -> int:
        return min(self.heads * self.modes, FORECAST_MODES)

    def changed(self, settings: Iterable[str]) -> "Sizes":
        """With settings such as "heads=5"."""
        sizes, names = self, [field.name for field in fields(self)]
        for setting in settings:
            name, _, value = setting.partition("=")
            if name not in names:
                raise InputError(f"size {setting!r} is not NAME=VALUE with one of the names {', '.join(names)}")
            if name == "outputs" and value not in OUTPUTS:
                raise InputError(f"size {setting!r}: outputs is {' or '.join(OUTPUTS)}")
            if name != "outputs" and not (value.isdecimal() and int(value) > 0):
                raise InputError(f"size {setting!r}: give a whole number from 1")
            sizes = replace(sizes, **{name: value if name == "outputs" else int(value)})  # type: ignore[arg-type]
        if sizes.segments > MOST_SEGMENTS:
            raise InputError(f"size segments={sizes.segments}: give at most {MOST_SEGMENTS}")
        return sizes


# The blocks, heads and segments are the paper's. Its widths are not known to us; these are Konev's (arXiv 2206.10041).
PAPER = Sizes(
    neighbours=32,
    segments=128,
    blocks=5,
    history_width=128,
    neighbour_memory=64,
    interaction_width=256,
    road_width=128,
    decoder_width=640,
    heads=5,
)
SCALES = {"compact": Sizes(), "paper": PAPER}
