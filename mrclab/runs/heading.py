"""The first line of a run's log, which says what ran."""

from collections.abc import Iterable, Sequence
from importlib.metadata import version

from mrclab.acceleration.loader import is_accelerated
from mrclab.engines.engine import Engine, Setup
from mrclab.hosts.nic import base_rtt_s
from mrclab.hosts.transport import SAMPLE_RTTS, transport_class
from mrclab.inputs.plugins import plugin_hashes, short_name
from mrclab.results.events import RunStarted


def heading(
    name: str, setup: Setup, engine: type[Engine], plugins: Iterable[str], labels: Sequence[str]
) -> RunStarted:
    """`labels` has one for each of the setup's transports."""
    fabric = setup.fabric
    source_routed = [transport_class(spec).is_source_routed(spec) for spec in setup.transports]
    started = RunStarted(
        0.0,
        version=version("mrclab"),
        name=name,
        engine=engine.name,
        switch=setup.switch,
        transport=short_name(setup.transport.name),
        seed=setup.seed,
        compiler=setup.program.compiler,
        p4_hash=setup.program.source_hash,
        plugin_hashes=plugin_hashes(plugins),
        topology=fabric.topology.plain(),
        planes=len(fabric.planes),
        base_rtt_s=fabric.base_rtt_s,
        sample_s=SAMPLE_RTTS * base_rtt_s(fabric, engine.traits.real_time),
        host_rate_bps=fabric.host_rate_bps(fabric.fastest_host),
        accelerated=is_accelerated(),
    )
    if source_routed[0] != started.evs_name_paths:
        started.source_routed = source_routed[0]
    if setup.other_transports:
        started.transports = dict(zip(labels, source_routed, strict=True))
    return started
