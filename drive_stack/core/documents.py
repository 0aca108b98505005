"""YAML files as checked dataclasses."""

from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from ruamel.yaml import YAML, YAMLError

from drive_stack.core.errors import InputError

T = TypeVar("T")


def read_yaml(path: Path) -> Any:
    """YAML 1.2, in which `1e-3` is a number. A repeated key is an error."""
    try:
        return YAML(typ="safe", pure=True).load(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error


def build(kind: type[T], content: Any, source: object) -> T:
    """An instance of a dataclass from nested plain values. An unknown key is an error that names the source."""
    try:
        return TypeAdapter(kind).validate_python(content, extra="forbid")
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc'])) or 'the file'}: {fault['msg']}" for fault in error.errors())
        raise InputError(f"{source}: {'; '.join(faults)}") from error


def read_document(kind: type[T], path: Path) -> T:
    return build(kind, read_yaml(path), path)


def write_document(document: object, path: Path) -> None:
    """Write a dataclass or plain values so that `read_document` gives them back."""
    YAML(typ="safe", pure=True).dump(TypeAdapter(type(document)).dump_python(document, mode="json"), path)
