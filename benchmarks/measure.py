"""One system on one recording: its accuracy and its time per scan."""

import gc
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.recordings import Recording
from benchmarks.systems import Clock, Settings, System
from mola_lo_py.files.metrics import ate, quarter_drift

_WARM_UP_SCANS = 15


@dataclass(frozen=True)
class Result:
    ate_m: float
    drift_percent: float
    mean_ms: float
    p99_ms: float


def measure(system: System, recording: Recording, settings: Settings, threads: int) -> Result:
    """A short run that is thrown away comes first, to load code and start threads. Then every scan counts."""
    deque(system(replace(recording, scans=recording.scans[:_WARM_UP_SCANS]), settings, threads, Clock()), maxlen=0)
    gc.collect()
    clock = Clock()
    stamps_ns, poses = map(np.array, zip(*system(recording, settings, threads, clock), strict=True))
    truth = recording.T_world_lidar(stamps_ns)
    drift = quarter_drift(poses, truth)
    milliseconds = 1e3 * np.array(clock.seconds)
    return Result(
        ate(poses, truth),
        drift.translation_percent if drift else np.nan,
        float(milliseconds.mean()),
        float(np.percentile(milliseconds, 99)),
    )
