"""Everything that `run` does with a scan besides the odometry."""

from typing import Any

from mola_lo_py.cli.run_maps import Localization, MapSaver
from mola_lo_py.estimate import Estimate
from mola_lo_py.files.results import Results
from mola_lo_py.report.recorder import Report
from mola_lo_py.sensors.pipeline import Pipeline


class Outputs:
    def __init__(
        self,
        pipeline: Pipeline,
        results: Results,
        report: Report,
        saver: MapSaver | None,
        localization: Localization | None,
    ) -> None:
        self._pipeline, self._results, self._report = pipeline, results, report
        self._saver, self._localization = saver, localization
        pipeline.observers.append(self._observe)

    def add(self, estimates: list[Estimate]) -> None:
        """What the pipeline returned."""
        self._write(self._localization.placed(estimates) if self._localization else estimates)

    def finish(self) -> None:
        """Write the poses that are still held back."""
        self.add(self._pipeline.release_held())
        if self._localization:
            self._write(self._localization.finish())

    def summary(self) -> dict[str, Any]:
        return {
            "localization": self._localization.summary() if self._localization else None,
            "saved_maps": self._saver.files if self._saver else [],
        }

    def _observe(self, estimate: Estimate) -> None:
        odometry = self._pipeline.odometry
        self._report.add_scan(odometry, estimate, self._pipeline.scan_seconds)
        fix = self._localization.observe(odometry, estimate) if self._localization else None
        if self._saver:
            self._saver.map.add(odometry, fix)

    def _write(self, estimates: list[Estimate]) -> None:
        self._results.add(estimates)
        self._report.add_written(estimates)
