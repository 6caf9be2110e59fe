"""The comparison with the peers. Each peer's test skips where it is not installed."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parent.parent


def benchmark(*options):
    environment = {name: value for name, value in os.environ.items() if name != "MOLA_LO_DATA"}
    command = [sys.executable, "-m", "benchmarks", *options]
    return subprocess.run(command, cwd=CHECKOUT, env=environment, capture_output=True, text=True, check=False)


def row(output, system):
    (line,) = (line for line in output.splitlines() if line.startswith(f"{system} "))
    return [float(cell) for cell in line[12:80].split()]


def test_our_odometry_is_measured_without_any_peer():
    done = benchmark("--systems", "mola_lo_py", "--recordings", "warehouse", "--duration", "3")
    assert done.returncode == 0, done.stderr
    ate_m, _, mean_ms, p99_ms = row(done.stdout, "mola_lo_py")
    assert 0 < ate_m < 0.05
    assert 0 < mean_ms < p99_ms


@pytest.mark.parametrize(
    ("peer", "recording"), [("kiss-icp", "warehouse"), ("small_gicp", "warehouse"), ("rko-lio", "legged-imu")]
)
def test_a_peer_follows_the_truth_and_its_ratios_are_to_us(peer, recording):
    pytest.importorskip(peer.replace("-", "_"))
    done = benchmark("--systems", "mola_lo_py", peer, "--recordings", recording, "--duration", "3")
    assert done.returncode == 0, done.stderr
    ours, theirs = row(done.stdout, "mola_lo_py"), row(done.stdout, peer)
    assert theirs[0] < 0.1
    assert theirs[6] == pytest.approx(theirs[2] / ours[2], rel=0.02, abs=0.01)


def test_kitti_without_its_folder_names_the_variable():
    done = benchmark("--systems", "mola_lo_py", "--recordings", "kitti-01")
    assert done.returncode == 1
    assert "MOLA_LO_DATA" in done.stderr and "Traceback" not in done.stderr


def test_both_sides_of_the_pair_benchmark_find_the_truth():
    pytest.importorskip("small_gicp")
    command = [sys.executable, "-m", "benchmarks.pair", "--pairs", "warehouse-16", "--count", "1", "--repeats", "1"]
    output = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, check=True).stdout
    rows = [[float(cell) for cell in line.split()[3:]] for line in output.splitlines()[-2:]]
    for our_ms, their_ms, ratio, our_mm, their_mm, *_ in rows:
        assert ratio == pytest.approx(their_ms / our_ms, rel=0.02, abs=0.01)
        assert max(our_mm, their_mm) < 50
