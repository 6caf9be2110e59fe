"""report.html: what it says, what its figures hold, and that a browser draws it."""

import base64
import html
import json
import logging
import os
import re
import shutil
import subprocess
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from mola_lo_py import LidarOdometry
from mola_lo_py.errors import InputError
from mola_lo_py.estimate import Estimate
from mola_lo_py.report.recorder import Report
from mola_lo_py.simulation import Scenario, Simulation

START_NS = 1_700_000_000 * 10**9
MARKUP = "</script><img src=x onerror=document.write('pwned')><!--comparison--> & <script>/*plotly*/"
SUMMARY = {"input": "drive", "outcome": "complete"}


class Circuit:
    """In the odometry's place, for runs too long to simulate: laps of 1 km at 10 m/s, with a fixed cloud."""

    def __init__(self, points):
        self.points = np.random.default_rng(0).normal(size=(points, 3)) * (30, 30, 2)

    def registered_scan(self):
        return self.points.copy(), None

    def diagnostics(self):
        return {"gravity": {"sigma_deg": 0.5}}

    def drive(self, report, scans, changes=None):
        for index in scans:
            pose, angle = np.eye(4), index * 2 * np.pi / 1000
            pose[:2, 3] = np.sin(angle) * 500 / np.pi, (1 - np.cos(angle)) * 500 / np.pi
            estimate = Estimate(START_NS + index * 10**8, pose, 1e-6 * np.eye(6), np.eye(6)[0], np.eye(6), 0.0, "ok")
            estimate = replace(estimate, **changes[index]) if changes and index in changes else estimate
            report.add_scan(self, estimate, 0.002)
            report.add_written([estimate])


def body(path):
    return path.read_text(encoding="utf-8").split("<script>")[0]


def figure(path, title):
    def unpacked(value):
        if "typed" not in value:
            return value
        return np.frombuffer(base64.b64decode(value["base64"]), value["typed"].removesuffix("Array").lower())

    found = re.search(rf'<h2>{title}</h2><div[^>]*><script type="application/json">(.*?)</script>', body(path))
    return json.loads(found[1], object_hook=unpacked)


def troubles(path):
    return re.findall(
        r"<tr><th>([^<]*)<td>([^<]*)<td>([^<]*)", re.search("What went wrong.*?</section>", body(path))[0]
    )


@pytest.fixture(scope="module")
def tilted_room(tmp_path_factory):
    """A real run with a tilted rig, whose poses are written late and in UTM, as with --map."""
    simulation = Simulation(Scenario("room", "handheld", "spin16", duration_s=2.5, rig_rpy_deg=(25, 0, 0)))
    odometry = LidarOdometry(T_base_lidar=simulation.T_base_lidar, T_base_imu=simulation.T_base_imu)
    estimates = []
    with Report(tmp_path_factory.mktemp("room")) as report, pytest.MonkeyPatch.context() as patch:
        patch.setattr("mola_lo_py.report.map_charts._MOST_POINTS", 2000)  # A browser with no GPU draws them slowly.
        for item in simulation.measurements():
            if hasattr(item, "points"):
                estimates.append(odometry.add_scan(item.stamp_ns, item.points, item.time_offsets))
                report.add_scan(odometry, estimates[-1], 0.003)
            else:
                odometry.add_imu(*item)
        logging.getLogger("mola_lo_py.files").warning("Messages on %s were skipped.", MARKUP)
        T_map_odom = np.eye(4)
        T_map_odom[:3, 3] = 412_300, 5_654_300, 200
        report.add_written(replace(each, pose=T_map_odom @ odometry.finalized(each).pose) for each in estimates)
        detected = {"format": "ROS 2 bag", "lidar_topic": MARKUP, "lidar_frame": MARKUP, "pose_frame": MARKUP}
        summary = {"input": "bags/<i>a & b\udcff", "detected": detected, "diagnostics": odometry.diagnostics()}
        localization = {"first_localized_s": 0.4, "scans": {"searching": 4, "localized": 21}}
        report.write({**summary, "localization": localization, "notes": [MARKUP]})
    return report.path, odometry


def test_the_map_is_in_the_frame_of_the_poses_written(tilted_room):
    from scipy.spatial import cKDTree

    path, odometry = tilted_room
    traces = [trace for trace in figure(path, "Map and trajectory")["data"] if trace["name"] in ("map", "roof")]
    points = np.hstack([[trace[axis] for axis in "xyz"] for trace in traces]).T
    distances, _ = cKDTree(odometry.local_map()).query(points)
    assert len(points) > 1500
    assert np.percentile(distances, 95) < odometry.diagnostics()["cell_size_m"]
    assert "count from 412300, 5654300, 200." in body(path)
    track = figure(path, "From above")["data"][1]
    assert len(set(track["y"])) == 25 and abs(track["y"] - 5_654_300).max() < 5
    for words in ("at 10 Hz", "m/s² and rad/s", "Localised after 0.4 s, and for 21 of 25 scans"):
        assert words in body(path)


def test_a_browser_draws_every_figure_and_shows_markup_as_text(tilted_room, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("needs Chromium on PATH")
    flags = "headless no-first-run disable-quic disable-background-networking disable-component-update disable-sync"
    flags += " use-angle=swiftshader enable-unsafe-swiftshader enable-logging=stderr dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        browser,
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={tmp_path}",
        tilted_room[0].as_uri(),
    ]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, check=True)
    shown = result.stdout[result.stdout.index("<body") :].split("<script>")[0]
    assert shown.startswith('<body data-drawn="yes"')
    assert not re.findall(r"CONSOLE.*(?:Uncaught|Content Security Policy).*", result.stderr)
    assert shown.count("js-plotly-plot") == 9 and shown.count('class="trace scatter') == 13
    assert '<div id="scene"' in shown and "no-webgl" not in shown
    assert "<img" not in shown and shown.count(html.escape(MARKUP, quote=False)) >= 5
    assert "<title>&lt;i&gt;a &amp; b? - mola-lo report</title>" in result.stdout


def test_it_says_what_went_wrong_and_when(tmp_path):
    log, circuit = logging.getLogger("mola_lo_py.sensors"), Circuit(10)
    changes = {index: {"status": "degenerate"} for index in (*range(20, 30), 35)} | {60: {"status": "lost"}}
    with Report(tmp_path) as report:
        log.warning("Before the start.")
        circuit.drive(report, range(50), changes)
        log.warning("The IMU has a gap.")
        log.info("Not a trouble.")
        circuit.drive(report, [*range(50, 70), *range(700, 705)], changes)
    log.warning("Another run's.")
    report.write({**SUMMARY, "outcome": "interrupted"})
    assert [(when, text.split(":")[0], stamp) for when, text, stamp in troubles(report.path)] == [
        ("0.0 s", "Before the start.", "1700000000.00"),
        ("2.0 to 3.5 s", "Degenerate", "1700000002.00"),
        ("5.0 s", "The IMU has a gap.", "1700000005.00"),
        ("6.0 s", "Lost", "1700000006.00"),
        ("6.9 s", "No scan came for 63.1 s.", ""),
        ("70.4 s", "The run was interrupted; the poses end here.", ""),
    ]
    assert "(11 scans)" in body(report.path)


def test_in_a_map_it_tells_not_being_localised_from_having_no_scan(tmp_path):
    report = Report(tmp_path)
    Circuit(10).drive(report, range(60), {index: {"status": "coasting"} for index in (10, *range(40, 60))})
    periods = [{"state": "odometry", "from_s": 4.0, "until_s": 5.9, "reason": "the map ends here"}]
    report.write({**SUMMARY, "localization": {"first_localized_s": 0, "scans": {}, "periods": periods}})
    assert [text.split(":")[0] for _, text, _ in troubles(report.path)] == ["Coasting", "No longer localised"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scans", [[], [0], [0, 0], [5, 6, 0, 1]])
@pytest.mark.parametrize("points", [0, 1])
def test_the_shortest_runs_have_a_page(tmp_path, scans, points):
    report = Report(tmp_path / "new")
    Circuit(points).drive(report, scans)
    report.write({**SUMMARY, "outcome": "complete" if scans else "failed"})
    assert ("Nothing. Every scan" if scans else "The run failed.") in body(report.path)


def test_an_hour_is_small_and_keeps_its_spikes(tmp_path):
    report, circuit = Report(tmp_path), Circuit(3000)
    flicker = {index: {"status": "degenerate"} for index in range(0, 36_000, 137)}
    spike = {"covariance": 0.25 * np.eye(6), "failure_probability": 0.75, "status": "lost"}
    circuit.drive(report, range(36_000), flicker | {20_003: spike})
    report.write(SUMMARY)
    assert report.path.stat().st_size < 12e6
    assert "36.00 km" in body(report.path) and "<b>36,000</b>" in body(report.path)
    assert ["2000.0 to 2000.7 s", "Lost"] in [[when, text[:4]] for when, text, _ in troubles(report.path)[:6]]
    (line,) = figure(report.path, "Failure probability")["data"]
    assert (line["y"].max(), line["x"][line["y"].argmax()]) == (0.75, 2000)
    assert figure(report.path, "Position sigma, mm")["data"][0]["y"].max() == 500


def test_memory_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr("mola_lo_py.report.series.MOST_BINS", 100)
    monkeypatch.setattr("mola_lo_py.report.scenery._MOST_POINTS", 10_000)
    report, circuit = Report(tmp_path), Circuit(1000)
    tracemalloc.start()
    try:
        circuit.drive(report, range(256 * 20))
        assert tracemalloc.get_traced_memory()[0] < 400_000  # The scans' figures alone come to over 1 MB.
    finally:
        tracemalloc.stop()


def test_only_an_earlier_report_is_replaced(tmp_path):
    Report(tmp_path).write(SUMMARY)
    Circuit(1).drive(Report(tmp_path), [0])
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="not a report of an earlier run"):
        Report(tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"
