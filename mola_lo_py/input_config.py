"""The settings about reading recordings, which the estimator never reads."""

from dataclasses import dataclass

from mola_lo_py.schema import Auto, Section, setting


@dataclass
class InputConfig(Section):
    scan_rate_hz: float | Auto = setting(
        "auto",
        "Scans a second in a folder of clouds. auto: by a times file or the names, or else 10.",
        least=1e-3,
        most=1e3,
    )
