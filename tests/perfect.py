"""The flow engine with a perfect transport, whose figures can be worked out by hand."""

from mrclab.engines.flow.constants import Constants
from mrclab.engines.flow.model import Draft, Model
from mrclab.engines.flow.network import network_of
from mrclab.results.events import RunEnded, RunStarted
from mrclab.results.modelled import ModelLog, summarize_model
from mrclab.runs.fluid.bench import carrier_of, fabric_for
from mrclab.spec.experiment import Experiment, experiment_document

GB = 10**9
# A port moves 1 GB a second, and delays are too short to count.
TOPOLOGY = {
    "planes": 4,
    "leaves": 4,
    "spines": 4,
    "hosts_per_leaf": 4,
    "link_rate": "8Gbps",
    "link_delay": "1ns",
}


def model(traffic, faults=(), topology=None, constants=None, events=None, draws=None, **keys):
    data = {"topology": topology or TOPOLOGY, "traffic": list(traffic), "faults": list(faults), **keys}
    experiment = Experiment.check(experiment_document(data).data)
    network = network_of(fabric_for(experiment.topology, experiment.transport))
    log = [] if events is None else events
    log.append(
        RunStarted(0.0, "0", "case", "flow", "embedded", "mrc", 1, "builtin", "", {}, {}, 1, 0.0, 0.0, 0.0)
    )
    draft = Draft(experiment, network, carrier_of(experiment.transport), constants or Constants())
    running = Model(draft, log.append, draws)
    running.finish(error := running.run())
    return summarize_model(ModelLog([*log, RunEnded(running.agenda.now, error, None, None)]))


def write(source, target, gigabytes=4, **keys):
    return {"from": f"h{source}", "to": f"h{target}", "size": int(gigabytes * GB), **keys}


def down(*link, **keys):
    return {"do": "down", "link": list(link), **keys}
