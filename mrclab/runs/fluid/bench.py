"""Running one small experiment both ways: as packets, and as fluids."""

import zlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from mrclab.engines.flow.constants import Constants
from mrclab.engines.flow.hashed import Draw, Draws
from mrclab.engines.flow.model import Carrier, Draft, Model
from mrclab.engines.flow.network import network_of
from mrclab.engines.sim.engine import SimEngine
from mrclab.fabric.clos import HostsOnly
from mrclab.fabric.graph import Fabric
from mrclab.fabric.topology import Topology
from mrclab.hosts import wire
from mrclab.hosts.mrc.settings import Settings as MrcSettings
from mrclab.hosts.mrc.transport import Mrc
from mrclab.hosts.rivals import own_settings
from mrclab.hosts.roce.queuepair import RoceQueuePair
from mrclab.hosts.roce.settings import Settings as RoceSettings
from mrclab.hosts.roce.transport import Roce
from mrclab.hosts.transport import transport_class
from mrclab.hosts.wire.layouts import NEXT_IS_UDP
from mrclab.inputs.document import PlacedError
from mrclab.results.result import Result
from mrclab.runs.runner import INTERRUPTED, Plan
from mrclab.spec.experiment import Experiment, experiment_document
from mrclab.spec.transport import TransportSpec


class Seen(NamedTuple):
    experiment: Experiment
    result: Result
    draws: Draws

    @property
    def end_s(self) -> float:
        ends_s = [each.start_s + each.seconds for each in self.result.flows]
        return max(ends_s + [job.start_s + job.seconds for job in self.result.jobs])


def carrier_of(spec: TransportSpec) -> Carrier:
    transport = transport_class(spec)
    if issubclass(transport, Roce):
        return Carrier(qps=own_settings(RoceSettings, spec).qps)
    if issubclass(transport, Mrc):
        settings = MrcSettings.check(
            {key: each for key, each in spec.params.items() if key in MrcSettings.model_fields}
        )
        return Carrier(equal_planes=settings.equal_planes)
    return Carrier()


def fabric_for(topology: Topology, spec: TransportSpec) -> Fabric:
    if topology.nic_latency is None and (latency_s := transport_class(spec).nic_latency_s(spec)):
        topology = topology.model_copy(update={"nic_latency": latency_s})
    try:
        topology.check_fits_packets()
    except PlacedError:
        return HostsOnly(topology)
    return Fabric(topology)


def as_packets(case: Mapping[str, Any]) -> Seen:
    plan = Plan.from_document(experiment_document(case))
    lab, connections = plan.lab("sim", None, None, None, False), set[RoceQueuePair]()

    def note_connections(share: float) -> None:
        assert isinstance(lab.engine, SimEngine)
        if not connections:
            every = (qp for host in lab.engine.hosts.values() for qp in host.agent.qps.values())
            connections.update(qp for qp in every if isinstance(qp, RoceQueuePair))

    result = plan.run(lab, note_connections, report=False)
    if result.error == INTERRUPTED:
        raise KeyboardInterrupt
    draws = {_ends(qp): _draws(qp) for qp in connections if qp.requesters}
    return Seen(plan.experiment, result, draws)


def _ends(qp: RoceQueuePair) -> tuple[int, int]:
    return int(qp.local.host[1:]) - 1, int(qp.remote.host[1:]) - 1


def _draws(qp: RoceQueuePair) -> list[Draw]:
    """The hashes are of the fields that p4/include/ecmp.p4 takes. ACKs have their data's entropy."""
    draws = []
    for requester in qp.requesters:
        label, source_port = divmod(wire.entropy_of(requester.entropy), 2**16)
        rest = (
            label.to_bytes(3)
            + bytes([NEXT_IS_UDP])
            + source_port.to_bytes(2)
            + qp.settings.udp_port.to_bytes(2)
        )
        there, back = (
            zlib.crc32(qp.nic.address + qp.address + rest),
            zlib.crc32(qp.address + qp.nic.address + rest),
        )
        draws.append(Draw(requester.home.plane - 1, there, back, qp.local.qpn))
    return draws


def as_fluids(experiment: Experiment, constants: Constants, draws: Draws) -> float:
    """When it ends. No connection gives up."""
    network = network_of(fabric_for(experiment.topology, experiment.transport))
    draft = Draft(
        experiment, network, carrier_of(experiment.transport), replace(constants, patience_s=float("inf"))
    )
    model = Model(draft, lambda event: None, draws)
    model.run()
    return model.agenda.now
