"""Earlier names of modules, for programs that import them. Nothing in mrclab does."""

import sys
from importlib import import_module

HOMES = {
    "addresses": "mrclab.fabric.addresses",
    "document": "mrclab.inputs.document",
    "errors": "mrclab.errors",
    "events": "mrclab.results.events",
    "expect": "mrclab.spec.expect",
    "experiment": "mrclab.spec.experiment",
    "fabric": "mrclab.fabric.graph",
    "faults": "mrclab.faults.entry",
    "figures": "mrclab.results.figures",
    "folders": "mrclab.results.folders",
    "health": "mrclab.fabric.health",
    "matrix": "mrclab.workloads.matrix",
    "pcap": "mrclab.results.pcap",
    "plane": "mrclab.fabric.plane",
    "plugins": "mrclab.inputs.plugins",
    "program": "mrclab.fabric.program",
    "result": "mrclab.results.result",
    "routes": "mrclab.fabric.routes",
    "schema": "mrclab.inputs.schema",
    "settings": "mrclab.inputs.settings",
    "sizing": "mrclab.fabric.sizing",
    "topology": "mrclab.fabric.topology",
    "traffic": "mrclab.workloads.entry",
    "transport": "mrclab.spec.transport",
    "units": "mrclab.inputs.units",
}

for name, home in HOMES.items():
    sys.modules[f"{__name__}.{name}"] = globals()[name] = import_module(home)
