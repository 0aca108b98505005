"""Declaring a parameter once: its type, default, unit, bounds and description.

A section is a frozen dataclass whose fields are `parameter(...)` or further sections. Validation, the ROS declaration
and the reference page are all made from these. Nothing here needs more than the standard library.
"""

import math
from collections.abc import Iterator
from dataclasses import Field, field, fields, is_dataclass
from typing import Any

from drive_stack.core.errors import InputError

UNSET = math.nan  # the default of a number that has none


def parameter(default: Any, description: str, unit: str = "", **bounds: float) -> Any:
    """A section's field. Bounds are `gt`, `ge`, `lt` and `le`."""
    return field(default=default, metadata={"description": description, "unit": unit, "bounds": bounds})


def is_set(value: Any) -> bool:
    return not (isinstance(value, float) and math.isnan(value))


def require(section: Any, prefix: str, *names: str) -> None:
    """Stop unless these parameters, which have no default, were given."""
    missing = [f"{prefix}.{name}" for name in names if not is_set(getattr(section, name))]
    if missing:
        raise InputError(f"not set: {', '.join(missing)}. Give a parameter file like config/example_vehicle.yaml")


def leaves(section: Any, prefix: str = "") -> Iterator[tuple[str, Field[Any], Any]]:
    """The dotted name, declaration and value of every parameter in and below a section."""
    for declared in fields(section):
        value = getattr(section, declared.name)
        if is_dataclass(value):
            yield from leaves(value, f"{prefix}{declared.name}.")
        else:
            yield prefix + declared.name, declared, value
