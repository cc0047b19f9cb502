"""Earlier names of modules, for programs that still import them. Nothing in mrclab does.

Importing one gives a module that re-exports what it used to hold.
"""

from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

# The modules that hold its names now. `mrclab.` is left out.
HOMES: dict[str, tuple[str, ...]] = {
    "hosts.metaroce.flow": ("hosts.metaroce.sequence",),
    "hosts.mrc.incast": ("hosts.mrc.tuning.incast",),
    "hosts.nscc": ("hosts.congestion.nscc",),
    "hosts.policy": ("hosts.policies.base",),
    "hosts.roce.connection": ("hosts.roce.queuepair",),
    "hosts.transports": ("hosts.transport",),
    "model": (),
    "model.addresses": ("fabric.addresses",),
    "model.document": ("inputs.document",),
    "model.errors": ("errors",),
    "model.events": ("results.events",),
    "model.expect": ("spec.expect", "results.result"),
    "model.experiment": ("spec.experiment",),
    "model.fabric": ("fabric.graph",),
    "model.faults": ("faults.entry", "faults.repeating"),
    "model.figures": ("results.figures", "results.digest"),
    "model.folders": ("results.folders",),
    "model.health": ("fabric.health",),
    "model.matrix": ("workloads.matrix",),
    "model.pcap": ("results.pcap",),
    "model.plane": ("fabric.plane",),
    "model.plugins": ("inputs.plugins",),
    "model.program": ("fabric.program",),
    "model.result": ("results.result",),
    "model.routes": ("fabric.routes",),
    "model.schema": ("inputs.schema",),
    "model.settings": ("inputs.settings",),
    "model.sizing": ("fabric.sizing",),
    "model.topology": ("fabric.topology",),
    "model.traffic": ("workloads.entry", "workloads.job", "workloads.listed"),
    "model.transport": ("spec.transport", "inputs.transport"),
    "model.units": ("inputs.units",),
    "runs.verbs": ("runs.rdma",),
}
# Of those modules, the names that have changed too.
RENAMED = {
    "hosts.metaroce.flow": {"Flow": "MetaRoceFlow"},
    "hosts.roce.connection": {"Connection": "RoceQueuePair"},
    "model.events": {"Event": "make_event"},
    "model.experiment": {"with_matrix": "with_files"},
    "runs.verbs": {"QueuePair": "QueuePairHandle"},
}


class MovedModules:
    """A finder and loader for `sys.meta_path`."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, old = name.partition(".")
        if package != "mrclab" or old not in HOMES:
            return None
        return ModuleSpec(name, self, is_package=not HOMES[old])  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        old, names = module.__name__.removeprefix("mrclab."), vars(module)
        for home in reversed(HOMES[old]):
            found = vars(import_module(f"mrclab.{home}"))
            names.update({name: value for name, value in found.items() if not name.startswith("__")})
        names.update({before: names[now] for before, now in RENAMED.get(old, {}).items()})
