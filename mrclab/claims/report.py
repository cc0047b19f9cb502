"""The findings and the points behind them, as claims.json holds them."""

from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mrclab.claims import loss
from mrclab.claims.figures import Evidence, short_label
from mrclab.claims.judging import Finding, Measure, Measured, take
from mrclab.sweeps.results import PointResult

KIND = "mrclab claims"


@dataclass(frozen=True)
class LossCell:
    transport: str
    percent: float
    goodput: Measured
    kept: Measured
    spread_bps: tuple[float, float] | None  # the least and the most over the seeds


@dataclass(frozen=True)
class Report:
    folder: Path
    findings: list[Finding]
    evidence: Evidence
    descriptions: dict[str, str]  # by experiment
    wall_s: float
    cpu_s: float  # of this call: points that were already there cost nothing

    @property
    def ran(self) -> int:
        return sum(sweep.ran for sweep in self.evidence.values())

    @property
    def points(self) -> list[tuple[str, PointResult]]:
        return [(name, point) for name, sweep in self.evidence.items() for point in sweep.points]

    @property
    def failures(self) -> list[tuple[str, PointResult]]:
        return [(name, point) for name, point in self.points if not point.measured]

    @property
    def complete(self) -> bool:
        """A claim that does not hold is a finding. A figure that is missing is not."""
        return not self.failures and all(f.value is not None for each in self.findings for f in each.figures)

    def loss_table(self) -> list[list[LossCell]]:
        """A row per loss rate and a cell per transport; empty if that experiment was not needed."""
        if loss.EXPERIMENT not in self.evidence:
            return []
        return [[self._loss_cell(name, percent) for name in loss.TRANSPORTS] for percent in loss.PERCENTAGES]

    def _loss_cell(self, transport: str, percent: float) -> LossCell:
        reading = loss.goodput(transport, percent)
        goodput = take(Measure("Goodput", reading, "bps"), self.evidence)
        kept = take(Measure("Kept", loss.kept(transport, percent), "share"), self.evidence)
        spread = None if goodput.value is None else reading.variant(self.evidence).metrics[reading.metric]
        return LossCell(transport, percent, goodput, kept, (spread.min, spread.max) if spread else None)

    def plain(self) -> dict[str, Any]:
        return {
            "format": 1,
            "kind": KIND,
            "version": version("mrclab"),
            "points_run": self.ran,
            "wall_s": self.wall_s,
            "cpu_s": self.cpu_s,
            "claims": [_claim(finding) for finding in self.findings],
            "loss": [
                {
                    "transport": cell.transport,
                    "loss": cell.percent / 100,
                    "goodput_bps": cell.goodput.value,
                    "min_bps": cell.spread_bps and cell.spread_bps[0],
                    "max_bps": cell.spread_bps and cell.spread_bps[1],
                    "kept": cell.kept.value,
                    "cause": cell.kept.cause,
                }
                for row in self.loss_table()
                for cell in row
            ],
            "experiments": [self._experiment(name) for name in self.evidence],
        }

    def _experiment(self, name: str) -> dict[str, Any]:
        """Each point has the metrics that the claims read. Its sweep's folder has all the others."""
        read = {r.metric for each in self.findings for r in each.claim.readings if r.experiment == name}
        return {
            "name": name,
            "description": self.descriptions[name],
            "folder": name,
            "points": [
                {
                    "values": {key: short_label(label) for key, label in point.values.items()},
                    "seed": point.seed,
                    "status": point.status,
                    "cause": point.cause,
                    "folder": point.folder and f"{name}/points/{point.folder.name}",
                    "metrics": {
                        key: value
                        for key, value in point.metrics.items()
                        if point.measured and (key in read or key == "seconds")
                    },
                }
                for point in self.evidence[name].points
            ],
        }


def _claim(finding: Finding) -> dict[str, Any]:
    claim = finding.claim
    return {
        "name": claim.name,
        "text": claim.text,
        "source": asdict(claim.source),
        "verdict": finding.verdict,
        "note": claim.note,
        "experiments": claim.experiments,
        "commands": claim.commands,
        "figures": [
            {
                "what": figure.measure.what,
                "unit": figure.measure.unit,
                "low": figure.measure.low,
                "high": figure.measure.high,
                "threshold": figure.measure.threshold,
                "value": figure.value,
                "shown": figure.shown,
                "met": figure.met,
                "cause": figure.cause,
                "from": [asdict(reading) for reading in dict.fromkeys(figure.measure.figure.readings())],
            }
            for figure in finding.figures
        ],
    }
