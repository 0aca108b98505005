"""XML files, read without entities or network."""

import gzip
import zlib
from pathlib import Path
from typing import TypeAlias

from lxml import etree

from drive_stack.core.errors import InputError

Element: TypeAlias = etree._Element


def read_xml(path: Path) -> Element:
    """The root element. A file named *.gz is unpacked."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_blank_text=True, remove_comments=True)
    try:
        return etree.fromstring(
            gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes(), parser
        )
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be unpacked: {error}") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except etree.XMLSyntaxError as error:
        raise InputError(f"{path} is not valid XML: {error.msg}") from error
