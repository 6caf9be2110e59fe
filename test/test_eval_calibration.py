"""`mola-lo eval` on a run's folder: calibration in the terminal, in JSON and on the page."""

import json
import re
from contextlib import ExitStack
from dataclasses import astuple

import pytest
from made_runs import honest_estimates, sampled_truth
from trajectory_files import write_tum

from mola_lo_py.cli.main import main
from mola_lo_py.estimate import Estimate
from mola_lo_py.files.results import Results
from mola_lo_py.report.recorder import Report


@pytest.fixture
def mola_lo_eval(tmp_path, monkeypatch, capsys):
    """In a folder with a run whose twists are twice as confident as they should be."""
    monkeypatch.chdir(tmp_path)
    estimates = honest_estimates()
    estimates.twist_covariance[:] /= 4
    with ExitStack() as stack:
        rows = zip(*astuple(estimates), strict=True)
        Results(tmp_path / "run", stack).add([Estimate(int(stamp_ns), *rest) for stamp_ns, *rest in rows])
    write_tum(tmp_path / "truth.tum", sampled_truth(100))

    def call(*arguments, status=0):
        assert main(["eval", *arguments]) == status
        return "".join(capsys.readouterr())

    return call


def test_figures(mola_lo_eval, tmp_path):
    figures = json.loads(mola_lo_eval("run", "truth.tum", "--json"))["calibration"]
    for part in ("translation", "rotation"):
        assert figures["steps"][part]["nne"] == pytest.approx(1, abs=0.12)
        assert figures["twists"][part]["nne"] == pytest.approx(2, abs=0.24)
    assert figures["truth_too_coarse_for"] == []
    assert json.loads(mola_lo_eval("run/trajectory.tum", "truth.tum", "--json"))["calibration"] is None

    write_tum(tmp_path / "coarse.tum", sampled_truth(10))
    printed = mola_lo_eval("run/odometry.csv", "coarse.tum")
    assert re.search(r"Step translation +\d\.\d\d +\d+\.\d % +[\d.]+ mm +7\.35 mm", printed)
    assert "too coarse or too noisy" in printed


def test_the_page_gains_one_comparison_and_keeps_the_rest(mola_lo_eval, tmp_path):
    report = Report(tmp_path / "run")
    report.write({"input": "drive", "notes": ["Kept <!--comparison-->"]})
    for _ in range(2):
        assert "report.html" in mola_lo_eval("run", "truth.tum")
    page = report.path.read_text(encoding="utf-8")
    assert page.count("<h2>Reliability</h2>") == 1 and "<td>Kept &lt;!--comparison--&gt;" in page

    mola_lo_eval("run/odometry.csv", "truth.tum", "--report", "apart.html")
    assert "<h2>Reliability</h2>" in (tmp_path / "apart.html").read_text(encoding="utf-8")
    assert "not a report" in mola_lo_eval("run", "truth.tum", "--report", "truth.tum", status=1)


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [(14, "-1", "not positive definite"), (87, "fine", "status"), (20, "nan", "not a number")],
)
def test_a_bad_row_is_named(mola_lo_eval, tmp_path, column, cell, cause):
    rows = [line.split(",") for line in (tmp_path / "run/odometry.csv").read_text().splitlines()[:9]]
    rows[5][column] = cell
    (tmp_path / "run/odometry.csv").write_text("\n".join(map(",".join, rows)))
    assert re.search(f"odometry.csv, line 6: .*{cause}", mola_lo_eval("run", "truth.tum", status=1))


def test_a_table_without_covariances_is_mentioned(mola_lo_eval, tmp_path, caplog):
    path = tmp_path / "run/odometry.csv"
    path.write_text(path.read_text().replace("pose_cov_07", "remarks"))
    assert "Calibration" not in mola_lo_eval("run", "truth.tum")
    assert "calibration is not measured" in caplog.text
