"""Giving RoCE its best. Where an experiment is too large to try every setting, a smaller one chooses."""

from collections import defaultdict
from dataclasses import dataclass

from mrclab.claims.figures import labels_of, total_goodput_bps
from mrclab.sweeps.results import SweepResult, VariantResult

SETTINGS = "transport.params"
TUNING = "roce-tuning"
TUNED = {"allreduce-roce": "allreduce", "alltoall-roce": "alltoall"}  # with the case that chooses for each


@dataclass(frozen=True)
class Contest:
    labels: tuple[str, ...]
    goodputs_bps: dict[str, float]  # by setting

    @property
    def winner(self) -> str:
        """In a tie, the one listed first."""
        return max(self.goodputs_bps, key=self.goodputs_bps.__getitem__)


def contests(sweep: SweepResult) -> list[Contest]:
    """One for each set of variants that share their short labels."""
    rivals: defaultdict[tuple[str, ...], list[VariantResult]] = defaultdict(list)
    for variant in sweep.variants:
        rivals[labels_of(variant)].append(variant)
    return [
        Contest(labels, {str(each.values[SETTINGS]): total_goodput_bps(each) for each in variants})
        for labels, variants in rivals.items()
        if len(variants) > 1
    ]


def chosen_for(experiment: str, tuning: SweepResult) -> str:
    """As `--over` takes it."""
    winners = [contest.winner for contest in contests(tuning) if contest.labels[0] == TUNED[experiment]]
    return f"{SETTINGS}={','.join(winners)}"
