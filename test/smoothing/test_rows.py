import subprocess
import sys

from drive_stack.simulation.manual_drive import ManualDrive

SCRIPT = """
import numpy as np
from drive_stack.smoothing import disturbances, filtering, rts
from drive_stack.smoothing.linear import LinearProblem, SparseRows

one, ones = SparseRows.of([{0: 1.0}], 3), np.ones((1, 3))
problem = LinearProblem(np.zeros(1), np.eye(1), one, ones, one, ones, one, ones, ones)
rts.solve_rts(problem), disturbances.smooth_disturbances(problem)
print([len(each.stats.cache_misses) for each in (filtering._filter, rts._smooth, disturbances._go_back)])
"""


def test_a_second_process_compiles_nothing(smoothed):
    smoothed(ManualDrive(seconds=3.0))
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).strip() == "[0, 0, 0]"
