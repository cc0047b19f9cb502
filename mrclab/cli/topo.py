"""`mrclab topo`."""

from contextlib import nullcontext

from mrclab.cli.commands import round_trips
from mrclab.cli.foreign import introduce_agentless
from mrclab.cli.output import bad, say
from mrclab.cli.p4 import print_warnings
from mrclab.cli.prompt import Prompt
from mrclab.cli.summary import describe_flow, describe_lab
from mrclab.live.page import serving
from mrclab.live.server import Server
from mrclab.runs.lab import Lab
from mrclab.runs.runner import INTERRUPTED, save_result

PROOF_PACKETS_PER_PLANE = 8


class _SharedPrompt(Prompt):
    def execute(self, line: str) -> None:
        """Slow motion waits for a command to end. Real time cannot, and a node's shell may take long."""
        with nullcontext() if self.lab.traits.real_time else self.lab.engine.lock:
            super().execute(line)


def open_prompt(lab: Lab, port: int | None = None) -> int:
    """`port` is the live page's: 0 for any that is free, or None for no page."""
    with nullcontext() if port is None else Server(port) as server:
        return _run(lab, server)


def _run(lab: Lab, server: Server | None) -> int:
    say(f"Booting {lab.name}: {describe_lab(lab)}")
    print_warnings(lab.setup.program)
    with lab:
        is_proven = _prove(lab)
        introduce_agentless(lab)
        try:
            with serving(server, lab) if server else nullcontext():
                if server:
                    say(f"Live page: {server.url}")
                say(_first_steps(lab))
                _SharedPrompt(lab).run()
        except KeyboardInterrupt:
            _save(lab, INTERRUPTED)
            raise
        _save(lab)
    return 0 if is_proven else 1


def _prove(lab: Lab) -> bool:
    """False if the write failed."""
    hosts = lab.fabric.agent_hosts
    if len(hosts) < 2:
        say("Ready. No write has checked the fabric, as that takes two hosts with agents. `pingall` does.")
        return True
    size = PROOF_PACKETS_PER_PLANE * len(lab.fabric.planes) * lab.fabric.topology.mtu
    (flow,) = lab.traffic(name="proof", from_=hosts[0], to=hosts[-1], size=size)
    proof = flow.wait()
    if proof.verified:
        # A shaper lets its first frames through at once, so a write this short seems faster than its links.
        say(f"Ready. {describe_flow(proof, with_rate=not lab.traits.real_time)}")
    else:
        say(
            bad(
                f"The first write failed. {describe_flow(proof)}\n`counters` shows where packets were dropped."
            )
        )
    return bool(proof.verified)


def _save(lab: Lab, error: str | None = None) -> None:
    if lab.folder:
        save_result(lab, lab.finish(error))
        say(f"Saved in {lab.folder}")


def _first_steps(lab: Lab) -> str:
    if lab.fabric.agentless:
        steps = [f"endpoint {lab.fabric.agentless[0]}", *["help connect"] * bool(lab.fabric.agent_hosts)]
        return f"Try {' and '.join(f'`{step}`' for step in steps)}. `help` lists the rest."
    target = list(lab.fabric.hosts)[-1]
    link = " ".join(("h1", *lab.fabric.paths("h1", target)[0].switches[:2])[-2:])
    if not lab.traits.real_time:
        steps = [
            f"write h1 {target} {round_trips(lab, 200)} &",
            f"fail {link}",
            f"advance {round_trips(lab, 20)}",
            "paths",
            "repair",
        ]
    else:
        steps = [f"write h1 {target} 30s &", f"fail {link}", "paths", "repair"]
    return f"Try {', '.join(f'`{step}`' for step in steps)}. `help` lists the rest."
