"""The first line of a run's log, which says what ran."""

from collections.abc import Iterable
from importlib.metadata import version

from mrclab.engines.engine import Engine, Setup
from mrclab.hosts.nic import base_rtt_s
from mrclab.hosts.transport import SAMPLE_RTTS, transport_class
from mrclab.inputs.plugins import plugin_hashes, short_name
from mrclab.results.events import RunStarted


def heading(name: str, setup: Setup, engine: type[Engine], plugins: Iterable[str]) -> RunStarted:
    fabric = setup.fabric
    source_routed = transport_class(setup.transport).is_source_routed(setup.transport)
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
    )
    if source_routed != started.evs_name_paths:
        started.source_routed = source_routed
    return started
