"""Reading ROS 2 parameter files, and checking values against their declarations."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_type_hints

from pydantic import Field, TypeAdapter, ValidationError

from drive_stack.core.declaration import is_set, leaves
from drive_stack.core.documents import read_yaml
from drive_stack.core.errors import InputError

Section = TypeVar("Section")
MARKER = "ros__parameters"


def read_parameter_file(path: Path, nodes: Sequence[str], namespace: str | None = None) -> dict[str, object]:
    """The values, by dotted name, that a file gives to any of these nodes, which share one set of parameters.

    Entries for other nodes are passed over, and so are those for other namespaces when one is given.
    """
    values: dict[str, object] = {}
    entries = list(_entries(read_yaml(path), path))
    ours = [content for pattern, content in entries if _addresses(pattern, nodes, namespace, path)]
    if not ours:
        found = ", ".join(pattern for pattern, _ in entries) or "nothing"
        raise InputError(f"{path} is for {found}, which matches no node here. Start it with '/**:' and '{MARKER}:'")
    for content in ours:
        for name, value in _flatten(content):
            if values.setdefault(name, value) is not value and values[name] != value:
                raise InputError(f"{path} gives {name} two values, {values[name]} and {value}")
    return values


def updated(section: Section, values: Mapping[str, object], source: object) -> Section:
    """The section with these values in place. An unknown name or a wrong value is an error that names the source."""
    known = [name for name, _, _ in leaves(section)]
    for name in values:
        if name not in known:
            raise InputError(f"{source}: there is no parameter {name}{_suggestion(name, known)}")
    return _updated(section, values, source, "")


def _entries(content: object, path: Path, node: str = "") -> Iterator[tuple[str, Mapping[str, object]]]:
    """Each node pattern with its parameters. A namespace may be written as nested keys."""
    if not isinstance(content, dict):
        raise InputError(f"{path} is not a ROS 2 parameter file: values go under '/**:' and then '{MARKER}:'")
    for key, inner in content.items():
        if key == MARKER and node and isinstance(inner, dict):
            yield node, inner
        else:
            yield from _entries(inner, path, f"{node}/{str(key).strip('/')}")


def _addresses(pattern: str, nodes: Sequence[str], namespace: str | None, path: Path) -> bool:
    leaf = pattern.rsplit("/", 1)[-1]
    named = [node for node in nodes if fnmatchcase(node, leaf)]
    if not named and (near := get_close_matches(leaf, nodes, n=1, cutoff=0.8)):
        raise InputError(f"{path}: there is no node {leaf}; did you mean {near[0]}?")
    if namespace is None:
        return bool(named)
    names = ["/" + f"{namespace.strip('/')}/{node}".lstrip("/") for node in named]
    expression = re.escape(pattern).replace(r"/\*\*", "(/[^/]+)*?").replace(r"\*", "[^/]*")
    return any(re.fullmatch(expression, name) for name in names)


def _flatten(content: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in content.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _suggestion(name: str, known: Sequence[str]) -> str:
    near = [other for other in known if other.endswith(f".{name}")] or get_close_matches(name, known, n=1)
    return f"; did you mean {near[0]}?" if near else ""


def _updated(section: Any, values: Mapping[str, object], source: object, prefix: str) -> Any:
    changes = {}
    for declared in fields(section):
        name, present = prefix + declared.name, getattr(section, declared.name)
        if is_dataclass(present):
            changes[declared.name] = _updated(present, values, source, f"{name}.")
        elif name in values and (is_set(values[name]) or is_set(declared.default)):
            kind = get_type_hints(type(section))[declared.name]
            changes[declared.name] = _checked(values[name], kind, declared.metadata["bounds"], f"{source}: {name}")
    return replace(section, **changes)


def _checked(value: object, kind: Any, bounds: Mapping[str, Any], label: str) -> object:
    if isinstance(value, bool) and kind is not bool:
        raise InputError(f"{label} cannot be {str(value).lower()}")
    constraints = Field(**bounds, allow_inf_nan=False if kind is float else None)
    try:
        return TypeAdapter(Annotated[kind, constraints]).validate_python(value)
    except ValidationError as error:
        raise InputError(f"{label} is {value!r}: {error.errors()[0]['msg']}") from error
