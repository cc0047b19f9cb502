"""The findings and the points behind them, as claims.json holds them."""

from collections import Counter
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, get_args

from mrclab.claims import plots
from mrclab.claims.figures import Evidence, short_label
from mrclab.claims.judging import Basis, Claim, Measured, Outcome, Verdict
from mrclab.claims.tuning import TUNED, TUNING, chosen_for, contests
from mrclab.sweeps.results import PointResult

KIND = "mrclab claims"
QUICK, FULL = "quick", "full"
METHOD = (
    "Every threshold was fixed before its experiment first ran. A claim holds if all its thresholds are met; a figure "
    "with none is there for comparison. Figures are medians over the seeds, and ratios are of medians. A verdict is "
    "about this model at this scale, not about anyone's hardware.",
    "What the paper measured on hardware is judged on MRC's deployed NIC, and the ideal one is only drawn beside it. "
    "RoCE has PFC, and of the settings tried, the one with the most goodput over all flows.",
    "No rate or round trip is scaled; each caption says how time, size and hosts are. The quick scale gives up the 64 "
    "hosts of Figs. 16 and 17, which `--full` has. Neither reaches their messages of gigabytes.",
)


def path_of(scale: str, experiment: str) -> str:
    """Under experiments/claims, and under the folder of results."""
    return experiment if scale == QUICK else f"{scale}/{experiment}"


@dataclass(frozen=True)
class Scale:
    """What ran at one scale."""

    name: str
    evidence: Evidence
    descriptions: dict[str, str]  # by experiment

    def command(self, experiment: str) -> str:
        chosen = f" --over '{chosen_for(experiment, self.evidence[TUNING])}'" if experiment in TUNED else ""
        return f"mrclab sweep claims/{path_of(self.name, experiment)}{chosen}"


@dataclass(frozen=True)
class Report:
    folder: Path
    outcomes: list[Outcome]
    scales: list[Scale]
    wall_s: float
    cpu_s: float  # of this call: points that were already there cost nothing

    @property
    def ran(self) -> int:
        return sum(sweep.ran for scale in self.scales for sweep in scale.evidence.values())

    @property
    def points(self) -> list[tuple[str, PointResult]]:
        return [
            (path_of(scale.name, name), point)
            for scale in self.scales
            for name, sweep in scale.evidence.items()
            for point in sweep.points
        ]

    @property
    def failures(self) -> list[tuple[str, PointResult]]:
        return [(name, point) for name, point in self.points if not point.measured]

    @property
    def complete(self) -> bool:
        """A claim that does not hold is a finding. A figure that is missing is not."""
        figures = [f for each in self.outcomes for finding in each.findings.values() for f in finding.figures]
        return not self.failures and all(figure.value is not None for figure in figures)

    @property
    def tally(self) -> list[str]:
        """A sentence for each basis, since only what was measured is evidence."""
        sentences = []
        for basis in get_args(Basis):
            if counts := Counter(each.verdict for each in self.outcomes if each.claim.basis == basis):
                parts = "; ".join(f"{each}: {counts[each]}" for each in get_args(Verdict) if counts[each])
                sentences.append(f"{basis.capitalize()} ({counts.total()}): {parts}.")
        return sentences

    def commands(self, claim: Claim) -> list[str]:
        """What gives its figures again."""
        return [scale.command(name) for scale in self.scales for name in claim.experiments] or ["mrclab size"]

    def plain(self) -> dict[str, Any]:
        return {
            "format": 2,
            "kind": KIND,
            "version": version("mrclab"),
            "scales": [scale.name for scale in self.scales],
            "points_run": self.ran,
            "wall_s": self.wall_s,
            "cpu_s": self.cpu_s,
            "tally": self.tally,
            "method": METHOD,
            "claims": [self._claim(outcome) for outcome in self.outcomes],
            "plots": [
                {"figure": number, "scale": scale.name, **asdict(plot)}
                for scale in self.scales
                for number, plot in plots.draw(scale.name, scale.evidence, scale.descriptions)
            ],
            "experiments": [
                self._experiment(scale, name) for scale in self.scales for name in scale.evidence
            ],
        }

    def _experiment(self, scale: Scale, name: str) -> dict[str, Any]:
        """Each point has the metrics that the claims read. Its sweep's folder has all the others."""
        read = {r.metric for each in self.outcomes for r in each.claim.readings if r.experiment == name}
        path, sweep = path_of(scale.name, name), scale.evidence[name]
        return {
            "name": path,
            "scale": scale.name,
            "description": scale.descriptions[name],
            "folder": path,
            "seeds": len(sweep.variants[0].points),
            "tuning": [
                {"case": ", ".join(each.labels), "winner": each.winner, "goodputs_bps": each.goodputs_bps}
                for each in contests(sweep)
            ],
            "points": [
                {
                    "values": {key: short_label(label) for key, label in point.values.items()},
                    "seed": point.seed,
                    "status": point.status,
                    "cause": point.cause,
                    "folder": point.folder and f"{path}/points/{point.folder.name}",
                    "metrics": {
                        key: value
                        for key, value in point.metrics.items()
                        if point.measured and (key in read or key == "seconds")
                    },
                }
                for point in sweep.points
            ],
        }

    def _claim(self, outcome: Outcome) -> dict[str, Any]:
        claim = outcome.claim
        return {
            "name": claim.name,
            "text": claim.text,
            "source": asdict(claim.source),
            "basis": claim.basis,
            "verdict": outcome.verdict,
            "verdicts": {scale: finding.verdict for scale, finding in outcome.findings.items()},
            "note": claim.note,
            "experiments": [path_of(scale, name) for scale in outcome.findings for name in claim.experiments],
            "commands": self.commands(claim),
            "figures": [
                _figure(scale, figure) for scale, each in outcome.findings.items() for figure in each.figures
            ],
        }


def _figure(scale: str, figure: Measured) -> dict[str, Any]:
    measure = figure.measure
    return {
        "what": measure.what,
        "scale": scale,
        "unit": measure.unit,
        "low": measure.low,
        "high": measure.high,
        "threshold": measure.threshold,
        "value": figure.value,
        "shown": figure.shown,
        "met": figure.met,
        "cause": figure.cause,
        "from": [
            {"experiment": reading.experiment, "labels": reading.labels, "metric": reading.metric}
            for reading in dict.fromkeys(measure.figure.readings())
        ],
    }
