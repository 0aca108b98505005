"""Prints docs/parameters.md from the parameters' declarations."""

from typing import Literal, get_args, get_origin

from drive_stack.configuration import Parameters
from drive_stack.core.declaration import is_set, leaves

OPENING = """\
# Parameters

The nodes and the command line read the same ROS 2 parameter files. Later files override earlier ones.

```yaml
/**:
  ros__parameters:
    vehicle: {wheelbase: 3.02, steering_ratio: 15.87}
    gnss: {sigma: 0.05, mount: {x: 1.43}}
```

- An unknown name, a wrong type or a value out of bounds stops the start, with the nearest name as a suggestion.
  `50`, `50.0` and `5e1` are one value.
- The four nodes share one set of parameters. An entry may be headed by `/**`, by a node's name or by a namespace
  (`/car/**`); two entries of a file that disagree are an error. Entries for other nodes are passed over.
- The planner and the gate need the vehicle's wheelbase, length, width and rear overhang. `localize` and the estimator
  do not need the body.
- Parameters are read-only while a node runs. `ros2 param dump /planner` shows them; `.nan` means not set.

This page is written by `./run python tools/parameter_reference.py > docs/parameters.md`.

| Name | Default | Unit | Allowed | Meaning |
|---|---|---|---|---|"""
SIGNS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


def main() -> None:
    print(OPENING)
    for name, declared, value in leaves(Parameters()):
        facts = declared.metadata
        choices = get_args(declared.type) if get_origin(declared.type) is Literal else ()
        allowed = ", ".join([*choices, *(f"{SIGNS[kind]} {bound:g}" for kind, bound in facts["bounds"].items())])
        default = (
            f"`{str(value).lower() if isinstance(value, bool) else value}`" if is_set(value) and value != "" else ""
        )
        print(f"| `{name}` | {default} | {facts['unit']} | {allowed} | {facts['description']} |")


if __name__ == "__main__":
    main()
