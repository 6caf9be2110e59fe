"""Estimate the trajectory of a recording. Keep its map, or localise it in one."""

import argparse
import dataclasses
import logging
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from mola_lo_py.cli import run_maps
from mola_lo_py.cli.options import add_settings, settings_from
from mola_lo_py.cli.run_outputs import Outputs
from mola_lo_py.config import Config
from mola_lo_py.errors import InputError
from mola_lo_py.files.recordings import Recording, open_recording
from mola_lo_py.files.results import Results
from mola_lo_py.report.live import LiveView
from mola_lo_py.report.recorder import Report
from mola_lo_py.sensors.pipeline import Pipeline

log = logging.getLogger(__name__)

_MOST_REMARKS = 200


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "input", type=Path, metavar="INPUT", help="a ROS 2 or ROS 1 bag, a folder of scans or a KITTI drive"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the results")
    add_settings(parser)
    parser.add_argument("--no-imu", action="store_true", help="use the lidar alone")
    parser.add_argument("--threads", type=int, metavar="N", help="threads for registration")
    run_maps.add_arguments(parser)
    parser.add_argument(
        "--rerun", nargs="?", const="", metavar="FILE", help="show the run in Rerun, or record it as .rrd"
    )


def main(args: argparse.Namespace) -> int:
    config = settings_from(args)
    if args.no_imu:
        config.use_imu = False
    if args.threads is not None:
        config.threads = args.threads
    run_maps.apply_arguments(args, config)
    with ExitStack() as stack:
        live = None if args.rerun is None else stack.enter_context(LiveView(Path(args.rerun) if args.rerun else None))
        summary = run(args.input, args.out, config, with_maps=True, live=live)
    statuses = ", ".join(f"{count} {status}" for status, count in summary["counts"]["status"].items())
    print(f"{summary['counts']['scans']} poses ({statuses}) in {summary['timing']['wall_s']:.1f} s, in {args.out}")
    for line in run_maps.closing_lines(summary):
        print(line)
    return 0


def run(
    source: Path, out: Path, config: Config, *, with_maps: bool = False, live: LiveView | None = None
) -> dict[str, Any]:
    """Write the results of a recording to `out`, and return its summary. Ctrl-C is raised only once they are complete.

    The settings `map` and `mapping.file` count only `with_maps`, since a demo must not touch a robot's map.
    """
    started = time.perf_counter()
    with ExitStack() as stack:
        remarks, report = stack.enter_context(_collected_remarks()), stack.enter_context(Report(out, live))
        saver = run_maps.MapSaver(config) if with_maps and config.mapping.file else None
        recording = stack.enter_context(open_recording(source, config))
        localization = run_maps.Localization(config) if with_maps and config.map else None
        mounts = recording.mounts
        used = dataclasses.replace(config, use_imu=mounts.T_base_imu is not None)  # Then no scan waits for one.
        pipeline = Pipeline(used, mounts.T_base_lidar, mounts.T_base_imu, final_frame=True)
        stop = stack.enter_context(_stop_requests())
        results = Results(out, stack)
        outputs = Outputs(pipeline, results, report, saver, localization)
        outcome = "failed"

        def describe() -> None:
            summary.update(
                input=str(source),
                outcome=outcome,
                **_measured(recording, pipeline, results, time.perf_counter() - started),
                **outputs.summary(),
                warnings=remarks.warnings,
                notes=remarks.notes,
                config=dataclasses.asdict(config),
            )
            results.write_summary(summary)
            report.write(summary)

        # However the run ends, each of these gets its try, the last first.
        summary: dict[str, Any] = {}
        stack.callback(describe)
        if saver:
            stack.callback(saver.save)
        stack.callback(outputs.finish)
        _play(recording, pipeline, outputs, stop)
        if stop.is_set():
            outcome = "interrupted"
        elif pipeline.tally.scans:
            outcome = "truncated" if recording.detected().get("truncated_files") else "complete"
            if not localization and results.statuses["lost"] and not results.statuses.keys() & {"ok", "degenerate"}:
                log.warning("No scan could be registered. Are the points in metres, and within min_range to max_range?")
    if outcome == "interrupted":
        log.warning("Interrupted. The %d poses so far are in %s", results.statuses.total(), out)
        raise KeyboardInterrupt
    if outcome == "failed":
        raise InputError(f"{source} has no usable cloud. {' '.join(remarks.warnings[-1:])}")
    return summary


def _play(recording: Recording, pipeline: Pipeline, outputs: Outputs, stop: threading.Event) -> None:
    # `disable=None` shows the bar on a terminal only, and keeps it out of logs.
    with logging_redirect_tqdm(), tqdm(total=recording.scan_count, unit="scan", disable=None) as bar:
        for estimates in recording.play(pipeline):
            outputs.add(estimates)
            bar.update(pipeline.tally.scans - bar.n)
            if stop.is_set():
                return
        outputs.add(pipeline.flush())
        bar.update(pipeline.tally.scans - bar.n)


def _measured(recording: Recording, pipeline: Pipeline, results: Results, wall_s: float) -> dict[str, Any]:
    counts, mounts = dataclasses.asdict(pipeline.tally), recording.mounts
    odometry_s = counts.pop("odometry_seconds")
    return {
        "counts": {**counts, "scans_in_input": recording.scan_count, "status": dict(results.statuses)},
        "timing": {
            "wall_s": wall_s,
            "recording_s": (results.last_ns - results.first_ns) * 1e-9,
            "odometry_ms_per_scan": 1e3 * odometry_s / max(counts["scans"], 1),
        },
        "detected": {
            **recording.detected(),
            "pose_frame": mounts.pose_frame,
            "T_base_lidar": mounts.T_base_lidar.tolist(),
            "T_base_imu": None if mounts.T_base_imu is None else mounts.T_base_imu.tolist(),
        },
        "diagnostics": pipeline.odometry.diagnostics(),
    }


class _Remarks(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self.warnings: list[str] = []
        self.notes: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        kept = self.warnings if record.levelno >= logging.WARNING else self.notes
        if len(kept) < _MOST_REMARKS:
            kept.append(record.getMessage())


@contextmanager
def _collected_remarks() -> Iterator[_Remarks]:
    library, remarks = logging.getLogger("mola_lo_py"), _Remarks()
    library.addHandler(remarks)
    try:
        yield remarks
    finally:
        library.removeHandler(remarks)


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Turns the first Ctrl-C or SIGTERM into a request, so that it cannot land between two files or in a kernel."""
    stop = threading.Event()

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def request(*_: object) -> None:
        stop.set()
        restore()

    previous = {number: signal.signal(number, request) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        restore()
