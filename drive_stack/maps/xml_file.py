"""XML files, read without entities or network."""

from pathlib import Path
from typing import TypeAlias

from lxml import etree

from drive_stack.core.errors import InputError

Element: TypeAlias = etree._Element


def read_xml(path: Path) -> Element:
    """The root element."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_blank_text=True, remove_comments=True)
    try:
        return etree.fromstring(path.read_bytes(), parser)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except etree.XMLSyntaxError as error:
        raise InputError(f"{path} is not valid XML: {error.msg}") from error
