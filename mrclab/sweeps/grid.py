"""The points of a sweep, each checked before any runs."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mrclab.compiler.sources import shipped_source
from mrclab.errors import InputError
from mrclab.fabric.topology import topology_document
from mrclab.inputs.document import Document, user_path
from mrclab.inputs.plugins import is_plugin, plugin_hash, plugin_path
from mrclab.runs import fluid
from mrclab.runs.cost import Cost
from mrclab.runs.lab import Lab
from mrclab.runs.runner import Plan
from mrclab.spec.experiment import ExperimentSource, Overrides, experiment_document
from mrclab.sweeps.axes import SEED, Axes, Choice, Label, Over, describe, read_axes
from mrclab.sweeps.sources import digest, file_digest, installed
from mrclab.workloads.program import Program
from mrclab.workloads.traces.chakra import Chakra

if TYPE_CHECKING:
    from mrclab.runs.fluid.planning import FluidPlan


@dataclass(frozen=True)
class Variant:
    """A choice of every swept key but the seed."""

    values: dict[str, Label]
    experiment: dict[str, Any]  # resolved, with its engine
    switch: str
    p4: Path
    plugins: tuple[Path, ...]
    hashes: list[str]  # of the P4 and the plug-ins, as a result will state them
    essence: dict[str, Any]  # all that decides the result but the seed, wherever the files lie
    packets: int
    cost: Cost  # of one point
    warnings: list[str]


@dataclass(frozen=True)
class Point:
    variant: Variant
    seed: int
    key: str  # the same for the same run, however its values were spelled or ordered

    @property
    def name(self) -> str:
        words = "-".join(map(str, [*self.variant.values.values(), f"seed{self.seed}"]))
        slug = re.sub(r"[^a-z0-9.]+", "-", words.lower().replace("%", "pct"))
        return f"{slug[-60:].strip('-.')}-{self.key}"


@dataclass
class Grid:
    name: str
    description: str | None
    axes: dict[str, list[Label]]
    base: dict[str, Any] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)  # the hash of each file that is used, by name
    variants: list[Variant] = field(default_factory=list)
    points: list[Point] = field(default_factory=list)

    @property
    def engines(self) -> list[str]:
        return sorted({variant.experiment["engine"] for variant in self.variants})


def plan_grid(
    experiment: ExperimentSource,
    over: Over = (),
    overrides: Overrides = (),
    engine: str | None = None,
    switch: str | None = None,
    p4: str | Path | None = None,
) -> Grid:
    document = experiment_document(experiment, overrides)
    base = (
        fluid.plan(document, switch, p4)
        if fluid.is_wanted(document, engine)
        else Plan.from_document(document)
    )
    axes = read_axes(document, over, overrides)
    document.data.pop("sweep", None)
    for key, given in (("engine", engine), ("p4", p4)):
        if given and (swept := [choices for name, choices in axes.items() if name.lower() == key]):
            raise InputError(
                f"{swept[0][0].place}: '{key}' is swept. In place of --{key}, use --set {key}=..."
            )
    labels = {key: [choice.label for choice in choices] for key, choices in axes.items()}
    grid = Grid(base.name, base.experiment.description, labels, sources={"mrclab": installed()})
    planner = _Planner(document, engine, switch, p4, grid.sources)
    seeds = _seeds(axes.pop(SEED)) if SEED in axes else [base.experiment.seed]
    seen: dict[str, Variant] = {}
    for choices in product(*axes.values()):
        variant = planner.variant(choices)
        if (twin := seen.setdefault(key := digest(variant.essence), variant)) is not variant:
            culprit = next((c for c in choices if c.label != twin.values[c.key]), None) or _repeated(axes)
            raise InputError(
                f"{culprit.place}: {describe(variant.values)} is the same experiment as "
                f"{describe(twin.values)}. Keep one."
            )
        grid.variants.append(variant)
        grid.points += [Point(variant, seed, digest([key, seed])[:12]) for seed in seeds]
    grid.base = planner.portable(base) | {
        "engine": planner.engine_of(base),
        "p4": planner.short(user_path(p4).resolve()) if p4 else planner.portable(base).get("p4"),
    }
    grid.sources |= {f"switch on {variant.experiment['engine']}": variant.switch for variant in grid.variants}
    return grid


def _repeated(axes: Axes) -> Choice:
    return next(
        choice
        for choices in axes.values()
        for index, choice in enumerate(choices)
        if choice.label in [earlier.label for earlier in choices[:index]]
    )


def _seeds(choices: list[Choice]) -> list[int]:
    """No other check depends on the seed, so a large fabric is built once per variant and not per point."""
    seeds: dict[int, None] = {}
    for choice in choices:
        if not re.fullmatch(r"[-+]?[0-9]+", str(choice.value)):
            raise InputError(f"{choice.place}: seed: expected a whole number, but found {choice.label}.")
        if int(choice.value) in seeds:
            raise InputError(f"{choice.place}: seed: {choice.label} is listed twice. Keep one.")
        seeds[int(choice.value)] = None
    return list(seeds)


@dataclass
class _Planner:
    document: Document
    engine: str | None
    switch: str | None
    p4: str | Path | None
    sources: dict[str, str]

    def engine_of(self, plan: "Plan | FluidPlan") -> str:
        return (self.engine or plan.experiment.engine or os.environ.get("MRCLAB_ENGINE") or "sim").lower()

    def short(self, path: Path) -> str:
        """A name that survives moving the project."""
        if path == shipped_source().resolve():
            return "p4/mrc.p4"
        folder = next((f for f in (self.document.folder, Path.cwd()) if path.is_relative_to(f)), None)
        return (path.relative_to(folder) if folder else path).as_posix()

    def short_plugin(self, name: str) -> str:
        return f"{self.short(plugin_path(name))}:{name.rpartition(':')[2]}"

    def portable(self, plan: "Plan | FluidPlan") -> dict[str, Any]:
        experiment = plan.experiment
        data = experiment.model_copy(update={"sweep": None, "description": None}).plain()
        for transport in (each.get("transport", {}) for each in (data, *data["traffic"])):
            for key, name in transport.items():
                if isinstance(name, str) and is_plugin(name):
                    transport[key] = self.short_plugin(name)
        for entry in data["traffic"]:
            if is_plugin(entry["pattern"]):
                entry["pattern"] = self.short_plugin(entry["pattern"])
            if entry["pattern"] == "program":
                entry["folder"] = self.short(Path(entry["folder"]))
            if entry["pattern"] == "chakra":
                entry |= {key: self.short(Path(entry[key])) for key in ("file", "groups") if key in entry}
        if experiment.entries:
            data["entries"] = self.short_plugin(experiment.entries)
        return data | ({"p4": self.short(Path(experiment.p4))} if experiment.p4 else {})

    def _planned(self, document: Document) -> tuple["Plan | FluidPlan", Lab, int, Cost]:
        """With a lab that has its P4 program, and the packets that it will send."""
        if fluid.is_wanted(document, self.engine):
            model = fluid.plan(document, self.switch, self.p4)
            return model, model.small_lab, 0, model.cost
        plan = Plan.from_document(document)
        lab = plan.lab(self.engine_of(plan), self.switch, self.p4, None, False)
        return plan, lab, plan.load().packets, plan.cost(lab, report=False)

    def variant(self, choices: Sequence[Choice]) -> Variant:
        values = {choice.key: choice.label for choice in choices}
        document = self.document.copy()
        try:
            # A whole mapping goes first, or it would undo a swept key inside it.
            for choice in sorted(choices, key=lambda choice: choice.key.count(".")):
                choice.apply(document)
                if choice.key.lower() == "topology" and isinstance(choice.value, str):
                    topology = topology_document(choice.value, choice.folder)
                    self.sources[f"topology {choice.value}"] = digest(topology.data)
            plan, lab, packets, cost = self._planned(document)
        except InputError as error:
            raise InputError(
                f"{error}\nIn the variant {describe(values)}." if values else str(error)
            ) from None
        p4 = lab.p4 or shipped_source().resolve()
        plugins = {plugin_path(name): plugin_hash(name) for name in plan.experiment.plugins}
        hashes = {p4: lab.setup.program.source_hash, **plugins}
        self.sources |= {self.short(path): value for path, value in hashes.items()}
        readers = [entry for entry in plan.experiment.traffic if isinstance(entry, Program | Chakra)]
        files = {self.short(path): file_digest(path) for entry in readers for path in entry.files()}
        self.sources |= files
        chosen = {"engine": self.engine_of(plan), "p4": lab.p4 and str(lab.p4)}
        essence = {
            "engine": self.engine_of(plan),
            "switch": lab.switch_name,
            "p4": [*hashes.values(), *files.values()],
            SEED: None,
        }
        return Variant(
            values,
            plan.experiment.model_copy(update=chosen).plain(),
            lab.switch_name,
            p4,
            tuple(plugins),
            list(hashes.values()),
            self.portable(plan) | essence,
            packets,
            cost,
            lab.warnings,
        )
