import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of recorded drives, bags, traffic, maps and scenarios."""
    folder = os.environ.get("DRIVE_STACK_DATA")
    if not folder:
        pytest.skip("needs recorded data: set DRIVE_STACK_DATA to its folder")
    return Path(folder).resolve()
