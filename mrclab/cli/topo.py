"""`mrclab topo`."""

from mrclab.cli.output import bad, say
from mrclab.cli.prompt import Prompt
from mrclab.cli.summary import describe_flow, describe_lab
from mrclab.model.units import format_time
from mrclab.runs.lab import Lab
from mrclab.runs.runner import save_result

PROOF_PACKETS_PER_PLANE = 8


def open_prompt(lab: Lab) -> int:
    say(f"Booting {lab.name}: {describe_lab(lab)}")
    with lab:
        last = list(lab.fabric.hosts)[-1]
        size = PROOF_PACKETS_PER_PLANE * len(lab.fabric.planes) * lab.fabric.topology.mtu
        (flow,) = lab.traffic(name="proof", from_="h1", to=last, size=size)
        proof = flow.wait()
        if proof.verified:
            say(f"Ready. {describe_flow(proof)}")
        else:
            say(
                bad(
                    f"The first write failed. {describe_flow(proof)}\n`counters` shows where packets were dropped."
                )
            )
        link = " ".join(lab.fabric.paths("h1", last)[0].switches[:2])
        link = link if " " in link else f"h1 {link}"
        time = (
            format_time(float(f"{2000 * lab.fabric.base_rtt_s:.1g}"))
            .replace(" ", "")
            .replace("\N{MICRO SIGN}", "u")
        )
        say(
            f"Try `write h1 {last} {time} &`, then `fail {link}`, `paths` and `repair`. `help` lists the rest."
        )
        Prompt(lab).run()
        if lab.folder:
            save_result(lab, lab.finish())
            say(f"Saved in {lab.folder}")
    return 0 if proof.verified else 1
