"""Measuring the model's constants. Each is the value with which fluids take as long as packets did on one case."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from math import inf
from pathlib import Path
from statistics import fmean
from typing import Any

from scipy.optimize import brentq

from mrclab import controller, engines, hosts
from mrclab.cache import cache_folder, is_another_users
from mrclab.engines.flow.constants import Constants, Place, Reach, Recovery
from mrclab.errors import MrclabError
from mrclab.faults.plant import Loss
from mrclab.inputs.plugins import plugin_hashes
from mrclab.results.events import ConstantMeasured, Event
from mrclab.runs.fluid.bench import Seen, as_fluids, as_packets, carrier_of
from mrclab.runs.fluid.cases import Case, Cases
from mrclab.spec.experiment import Experiment

SEEDS = range(1, 17)  # tried in turn, until a fault hits a packet
PATIENCE_RTTS = 500, 1000  # of convergence. Beyond these, patience is taken to grow in a straight line
MOST_WASTE = 20.0


class Calibration:
    """Nothing is measured until it is needed, and nothing twice."""

    def __init__(self, experiment: Experiment, p4_hash: str) -> None:
        self.cases = Cases(experiment)
        self.record: Callable[[Event], None] = lambda event: (
            None
        )  # is told of each constant as it is first used
        self.on_measuring: Callable[[str], None] = lambda name: None
        self._transport = experiment.transport
        self._is_hashed = carrier_of(experiment.transport).qps is not None
        case = self.cases.busy()
        classes = [case["transport"].get(key) for key in ("name", "policy", "cc")]
        names = [name for name in experiment.plugins if name in (*classes, experiment.entries)]
        # The files are known by their content, wherever they lie.
        text = json.dumps(
            [case | {"p4": p4_hash}, sorted(plugin_hashes(names).values()), _code_hash()], sort_keys=True
        )
        for name in names:
            text = text.replace(json.dumps(name), json.dumps(name.rpartition(":")[2]))
        self._folder = cache_folder() / "constants" / hashlib.sha256(text.encode()).hexdigest()[:24]
        self._values: dict[str, Any] = {}
        self._runs: dict[str, Seen] = {}

    @cached_property
    def constants(self) -> Constants:
        cases, found = self.cases, Constants(recovery=self._recovery, kept=self._kept)
        for name, case, low, high in (
            ("efficiency", cases.unhindered(), 1e-3, 1.0),
            *([] if self._is_hashed else [("full_core", cases.full_core(), 1e-3, 1.0)]),
            ("fan_in", cases.all_to_all(), 1e-3, 1.0),
            ("crowding_last_hop", cases.incast(), 0.0, MOST_WASTE),
            ("crowding_core", cases.oversubscribed(), 0.0 if self._is_hashed else -1.0, MOST_WASTE),
            ("overhead_s", cases.short_messages(), -cases.rtt_s / 16, 10 * cases.rtt_s),
            *([("tree", cases.tree(), 1e-3, 1.0)] if cases.for_jobs else []),
        ):
            found = self._with_measured(found, name, case, low, high)
        return replace(found, patience_s=self._patience_s())

    def _with_measured(self, found: Constants, name: str, case: Case, low: float, high: float) -> Constants:
        def having(value: float) -> Constants:
            changes: dict[str, Any] = {name: value}
            return replace(found, **changes)

        def measure() -> float:
            seen = self._sound(case)
            return _fit(seen, seen.end_s, having, low, high)

        return having(self._constant(name, measure))

    @property
    def checks(self) -> list[dict[str, Any]]:
        def measure() -> list[dict[str, Any]]:
            runs = {name: self._sound(case) for name, case in self.cases.checks().items()}
            return [
                {
                    "case": name,
                    "packets_s": seen.end_s,
                    "model_s": as_fluids(seen.experiment, constants, seen.draws),
                }
                for name, seen in runs.items()
            ]

        constants = self.constants
        checks: list[dict[str, Any]] = self._cached("the model's error", measure)
        return checks

    def _recovery(self, place: Place, length_s: float) -> Recovery:
        brief_rtts = self.cases.brief_rtts(length_s)

        def return_s() -> float:
            faults = self._hit(self.cases.cut(place, brief_rtts)).result.faults
            return fmean(fault.reused_after_s or 0.0 for fault in faults)

        def lag_s() -> float:
            def having(value: float) -> Constants:
                return replace(self.constants, recovery=lambda *_: Recovery(value, back_s))

            seen = self._hit(case := self.cases.cut(place, brief_rtts))
            if seen.result.failure:
                raise MrclabError(
                    f"the flow engine has no model of a transport that fails when one {place} does: "
                    f"{seen.result.failure}. Use --engine sim."
                )
            return _fit(seen, self._target_s(seen, case), having, 0.0, seen.end_s)

        sort = f"{place} for {brief_rtts:g} round trips" if brief_rtts else place
        # A hashed path returns when routing says so.
        back_s = 0.0 if self._is_hashed else self._constant(f"return_s, {sort}", return_s)
        return Recovery(self._constant(f"lag_s, {sort}", lag_s), back_s)

    def _kept(self, reach: Reach, loss: Loss) -> float:
        def measure() -> float:
            seen = self._hit(case := self.cases.lossy(reach, loss))
            if seen.result.failure:
                return 0.0
            target_s = self._target_s(seen, case)
            return _fit(
                seen, target_s, lambda value: replace(self.constants, kept=lambda *_: value), 1e-6, 1.0
            )

        amount = f"{loss.ber:g} of bits" if loss.ber else f"{100 * loss.fraction:g}%"
        return self._constant(f"kept, {reach} losing {amount}", measure)

    def _patience_s(self) -> float:
        def measured(rtts: int) -> float:
            def measure() -> float:
                seen = self._packets(self.cases.cut_off(rtts))
                return inf if seen.result.error else seen.end_s

            return float(self._cached(f"patience, with routing that takes {rtts} round trips", measure))

        convergence_s = self._transport.convergence
        if convergence_s is None or not self._is_hashed:
            patience_s = measured(100)
        elif (rtts := convergence_s / self.cases.rtt_s) <= PATIENCE_RTTS[1]:
            patience_s = measured(round(rtts))
        else:
            (few, many), (short_s, long_s) = PATIENCE_RTTS, map(measured, PATIENCE_RTTS)
            patience_s = (
                long_s if long_s == inf else long_s + (long_s - short_s) * (rtts - many) / (many - few)
            )
        self.record(ConstantMeasured(0.0, "patience_s", None if patience_s == inf else patience_s))
        return patience_s

    def _target_s(self, faulty: Seen, case: Case) -> float:
        """What fluids would take, if the fault cost them what it cost packets."""
        twin = self._sound(case | {"faults": [], "seed": faulty.experiment.seed})
        return as_fluids(twin.experiment, self.constants, faulty.draws) + faulty.end_s - twin.end_s

    def _hit(self, case: Case) -> Seen:
        for seed in SEEDS:
            seen = self._packets(case | {"seed": seed})
            if any(fault.packets_hit for fault in seen.result.faults):
                break
            if not self._is_hashed:  # no other draw would spray more
                break
        return seen

    def _sound(self, case: Case) -> Seen:
        if failure := (seen := self._packets(case)).result.failure:
            raise MrclabError(
                f"the flow engine's constants cannot be measured. A small run of packets failed: {failure}"
            )
        return seen

    def _packets(self, case: Case) -> Seen:
        if (key := json.dumps(case, sort_keys=True)) not in self._runs:
            self._runs[key] = as_packets(case)
        return self._runs[key]

    def _constant(self, name: str, measure: Callable[[], float]) -> float:
        is_new, value = name not in self._values, float(self._cached(name, measure))
        if is_new:
            self.record(ConstantMeasured(0.0, name, value))
        return value

    def _cached(self, name: str, measure: Callable[[], Any]) -> Any:
        if name not in self._values:
            path = self._folder / f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.json"
            try:
                self._values[name] = json.loads(path.read_bytes())
            except (OSError, ValueError):
                self.on_measuring(name)
                self._values[name] = measure()
                _keep(path, json.dumps(self._values[name]))
        return self._values[name]


def _fit(seen: Seen, target_s: float, having: Callable[[float], Constants], low: float, high: float) -> float:
    """If no value between the two gives that time, the nearer of them."""

    def miss(value: float) -> float:
        return as_fluids(seen.experiment, having(value), seen.draws) / target_s - 1

    misses = miss(low), miss(high)
    if misses[0] * misses[1] >= 0:
        return low if abs(misses[0]) <= abs(misses[1]) else high
    return float(brentq(miss, low, high, xtol=1e-6 * (high - low)))


def _keep(path: Path, text: str) -> None:
    """A cache that cannot be written costs only time."""
    with suppress(OSError):
        if not is_another_users(path.parent):
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_suffix(f".{os.getpid()}")
            draft.write_text(text, encoding="utf-8")
            draft.replace(path)


@cache
def _code_hash() -> str:
    """Of all that moves packets or fluids."""
    folders = [*(Path(each.__path__[0]) for each in (controller, hosts, engines)), Path(__file__).parent]
    files = [file for folder in folders for file in sorted(folder.rglob("*.py"), key=Path.as_posix)]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
