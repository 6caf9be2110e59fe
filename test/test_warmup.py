"""After `warm_up` nothing is left to compile, whatever happens to the run."""

import subprocess
import sys
from pathlib import Path

PROGRAM = """
from numba.core.dispatcher import Dispatcher
from trials import emptied, small, with_scans
from mola_lo_py import Config, mapping
from mola_lo_py.warmup import warm_up
import gc

def compiled():
    kernels = [each for each in gc.get_objects() if isinstance(each, Dispatcher)]
    return {(each.py_func.__name__, signature) for each in kernels for signature in each.signatures}

drive = small(duration_s=12, columns=512, elevation_error_deg=-1, speed=20)
pipe = small("pipe", duration_s=4, columns=256)
covered = with_scans(drive, lambda scan, i: emptied(scan) if 10 < i < 20 or 30 < i < 70 else scan)
troubled = with_scans(covered, lambda scan, i: None if 90 < i < 100 else scan)
warm_up(Config())
mapping.warm_up(Config())
before = compiled()
for trial in (drive, pipe, pipe.without_imu(), troubled, troubled.without_imu()):
    trial.drive(observer=lambda o: (o.predicted(), o.deskewed_scan(), o.local_map(), o.registered_scan()))
whole_map = mapping.WholeMap()
pipe.drive(observer=whole_map.add)
whole_map.snapshot().cloud()
print(sorted(map(str, compiled() - before)))
"""


def test_nothing_compiles_later():
    done = subprocess.run([sys.executable, "-c", PROGRAM], cwd=Path(__file__).parent, capture_output=True, text=True)
    assert done.stdout.strip() == "[]", done.stdout + done.stderr
