"""Thread pools of the numerical libraries."""

import os


def use_one_thread() -> None:
    """For libraries loaded from now on, here and in child processes. On matrices this small, pools only contend."""
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
