"""The transports of one run, and what they must agree on: the switches' queues, routing, and UDP ports."""

import re
from collections.abc import Sequence
from itertools import count

from mrclab.errors import InputError
from mrclab.fabric.graph import Fabric
from mrclab.hosts.sorting import ports_and_opcodes, udp_port
from mrclab.hosts.transport import transport_class
from mrclab.inputs.document import PlacedError
from mrclab.inputs.plugins import is_plugin
from mrclab.inputs.units import format_size
from mrclab.runs.ignored import ignored_settings
from mrclab.spec.transport import TransportSpec


class Transports:
    """The first is the run's own. It tunes the switches, and carries whatever names no other."""

    def __init__(self, first: TransportSpec, as_given: Fabric) -> None:
        self.fabric = _tuned(first, as_given)
        transport_class(first).check(first, self.fabric)
        self.has_pfc = transport_class(first).pfc(first, self.fabric) is not None
        self.specs = [first]  # as the hosts get them
        self.labels = [first.label]
        self.warnings = ignored_settings(first, as_given)
        self._as_given = as_given
        self._choices = [first.choice]

    @property
    def needs_routing(self) -> bool:
        return any(transport_class(spec).needs_routing or spec.convergence is not None for spec in self.specs)

    def add(self, spec: TransportSpec) -> None:
        self._check_convergence(spec)
        if spec.choice in self._choices:
            return
        transport_class(spec).check(spec, self.fabric)
        if self.has_pfc or transport_class(spec).pfc(spec, self.fabric) is not None:
            raise InputError(
                f"{spec.label} cannot share a fabric with {self.labels[0]}: all data shares one priority, "
                "so PFC would pause both. Set pfc to false, or run them apart."
            )
        resolved = self._on_a_free_port(spec).model_copy(update={"convergence": self.specs[0].convergence})
        self._choices.append(spec.choice)
        self.specs.append(resolved)
        self.labels.append(spec.label)
        warnings = [*transport_class(spec).ignored(spec, self._as_given), *self._compromises(spec)]
        self.warnings = [
            text for text in dict.fromkeys([*self.warnings, *warnings]) if self._holds_for_all(text)
        ]

    def _holds_for_all(self, warning: str) -> bool:
        """A key of the topology has its effect if any one transport heeds it."""
        if not (ignoring := re.search(r" ignores topology\.\w+:", warning)):
            return True
        by_transport = (transport_class(spec).ignored(spec, self._as_given) for spec in self.specs)
        return all(any(ignoring[0] in text for text in texts) for texts in by_transport)

    def number_of(self, spec: TransportSpec | None) -> int:
        """Its place in `specs`."""
        if spec is None:
            return 0
        self._check_convergence(spec)
        if spec.choice not in self._choices:
            raise InputError(
                f"the lab booted without {spec.label}, and the switches are set up only then. "
                "List it in Lab(other_transports=[...])."
            )
        return self._choices.index(spec.choice)

    def _check_convergence(self, spec: TransportSpec) -> None:
        if spec.convergence not in (None, self.specs[0].convergence):
            raise PlacedError(
                ("convergence",), "all traffic shares one routing. Move this to the experiment's `transport`."
            )

    def _on_a_free_port(self, spec: TransportSpec) -> TransportSpec:
        own = ports_and_opcodes(spec)
        clash = next((other for other in self.specs if not own.isdisjoint(ports_and_opcodes(other))), None)
        if clash is None:
            return spec
        if is_plugin(spec.name) or "udp_port" in spec.params:
            raise InputError(
                f"its frames could not be told from those of {clash.label}, on UDP port {udp_port(spec)}. "
                "Give one of them another, like params: {udp_port: 4800}."
            )
        taken = set(map(udp_port, self.specs))
        port = next(port for port in count(udp_port(spec) or 1) if port not in taken)
        self.warnings.append(
            f"{spec.label} uses UDP port {port}, to tell its frames from those of {clash.label}."
        )
        return spec.model_copy(update={"params": spec.params | {"udp_port": port}})

    def _compromises(self, spec: TransportSpec) -> list[str]:
        """How sharing makes the switches differ from what a transport would have alone."""
        sentences = []
        if (alone := _queues(_tuned(spec, self._as_given))) != (shared := _queues(self.fabric)):
            sentences.append(
                f"{spec.label} shares the queues of {self.labels[0]}: {shared}. Alone it would have {alone}. "
                "To choose, set topology.queue_limit, ecn_min and ecn_max."
            )
        own_s = transport_class(spec).nic_latency_s(spec)
        if self._as_given.topology.nic_latency is None and own_s != (self.fabric.topology.nic_latency or 0):
            sentences.append(
                f"{spec.label} shares the NIC latency of {self.labels[0]}. To choose, set topology.nic_latency."
            )
        marking = [each for each in self.specs if transport_class(each).mark_last_hop]
        if marking and self.fabric.topology.ecn:
            sentences += [
                f"{label} gets ECN marks from the last switch too, which it would not alone."
                for label, each in zip(self.labels, self.specs, strict=True)
                if not transport_class(each).mark_last_hop
            ]
        return sentences


def _tuned(spec: TransportSpec, fabric: Fabric) -> Fabric:
    topology = fabric.topology
    if topology.nic_latency is None and (latency_s := transport_class(spec).nic_latency_s(spec)):
        topology = topology.model_copy(update={"nic_latency": latency_s})
    topology = transport_class(spec).tune_for(spec, topology)
    return fabric if topology == fabric.topology else Fabric(topology).without_agents(fabric.agentless)


def _queues(fabric: Fabric) -> str:
    limit, low, high = map(format_size, (fabric.queue_limit, fabric.ecn_min, fabric.ecn_max))
    chance = f" ({100 * share:g}%)" if (share := fabric.topology.ecn_chance) is not None else ""
    return f"{limit}, marked from {low} to {high}{chance}" if fabric.topology.ecn else limit


def check_denials(specs: Sequence[TransportSpec]) -> None:
    """A denial is for every host and all its traffic."""
    for spec in specs:
        transport_class(spec).check_denials(spec)
