"""Lab 7: design a fabric for a budget, and test a published claim."""

from random import Random

import yaml

from mrclab.course.brief import MAX_PLANES, NIC_BPS, Brief, brief_of, price
from mrclab.course.lesson import Experiments, Lesson, Personal, Question, Work, Wrong, check
from mrclab.fabric.graph import Fabric, load_fabric
from mrclab.fabric.topology import Topology
from mrclab.inputs.document import read_document
from mrclab.inputs.schema import Spec, placed_in
from mrclab.inputs.units import Fraction, format_rate

DESIGN, TRIAL, CLAIM, MINE = "design.yaml", "trial.yaml", "claim.yaml", "mine.yaml"
NO_LOSS = "faults.loss.fraction=0%"
YOURS_TO_SET = ("planes", "leaves", "spines", "hosts_per_leaf", "link_rate", "uplink_rate")
WIDEST_THRESHOLD = 0.3
STARTER = {
    "planes": 1,
    "leaves": 2,
    "spines": 1,
    "hosts_per_leaf": 2,
    "link_rate": "100G",
    "uplink_rate": "100G",
}


class Claim(Spec):
    least: Fraction | None = None
    most: Fraction | None = None
    holds: bool | None = None


def _built(work: Work, brief: Brief) -> Fabric:
    """The student's design, if the brief's parts can build it."""
    fabric, usual = load_fabric(work.folder / DESIGN), Topology()
    spec = fabric.topology
    for key in Topology.model_fields:
        if key not in YOURS_TO_SET and getattr(spec, key) != getattr(usual, key):
            raise Wrong(f"{DESIGN} changes '{key}'.", f"You may set only {', '.join(YOURS_TO_SET)}.")
    if len(fabric.hosts) < brief.hosts:
        raise Wrong(
            f"{DESIGN} has {len(fabric.hosts)} hosts, and your brief needs {brief.hosts}.",
            f"That is leaves x hosts_per_leaf. The brief is at the top of {TRIAL}.",
        )
    if spec.planes > MAX_PLANES or fabric.host_rate_bps("h1") > NIC_BPS:
        raise Wrong(
            f"each host has {spec.planes} x {format_rate(spec.link_rate)}.",
            f"Its NIC has {format_rate(NIC_BPS)} in all, over at most {MAX_PLANES} ports.",
        )
    for name, switch in fabric.switches.items():
        if (used_bps := sum(wire.rate_bps for wire in fabric.wires[name].values())) > brief.switch_bps:
            raise Wrong(
                f"the links of {name} add up to {format_rate(used_bps)}, and a switch has {format_rate(brief.switch_bps)}.",
                "A leaf carries hosts_per_leaf x link_rate + spines x uplink_rate."
                if switch.role == "leaf"
                else "A spine carries leaves x uplink_rate.",
            )
    return fabric


def _afford(fabric: Fabric, brief: Brief, budgets: int = 1) -> None:
    if price(fabric) > budgets * brief.budget:
        raise Wrong(
            f"its {len(fabric.switches)} switches and their optics cost ${price(fabric):,.0f}, "
            f"and the budget is ${brief.budget:,}.",
            "Switches are most of the price. You need only the brief's rate, so oversubscribe the leaves.",
        )


@check("the design joins your hosts with the parts that you have")
def can_be_built(work: Work) -> None:
    _built(work, brief_of(work.variant))


@check("it is within the budget")
def is_affordable(work: Work) -> None:
    brief = brief_of(work.variant)
    _afford(_built(work, brief), brief)


@check("every flow keeps its rate through the fault", 3)
def is_fast_enough(work: Work) -> None:
    brief = brief_of(work.variant)
    fabric = _built(work, brief)
    _afford(fabric, brief, budgets=2)  # a far larger design would only be slow to boot
    flows = work.run(brief.trial(str(work.folder / DESIGN))).flows
    if fabric.topology.planes == 1 and ("plane" in brief.fault or fabric.topology.spines == 1):
        hint = "The fault leaves it no path. Hosts can avoid a failure only if there is another way."
    else:
        hint = "Share the uplinks that the fault leaves a leaf among its hosts: it takes three or four times the rate."
    if stuck := [flow for flow in flows if not flow.verified]:
        raise Wrong(f"the write from {stuck[0].source} to {stuck[0].target} did not finish.", hint)
    slowest = min(flows, key=lambda flow: flow.goodput_bps)
    if slowest.goodput_bps < brief.least_gbps * 1e9:
        raise Wrong(
            f"the write from {slowest.source} to {slowest.target} got {format_rate(slowest.goodput_bps)}, "
            f"and your brief needs {brief.least_gbps} Gb/s.",
            hint,
        )


def _goodput_bps(personal: Personal, *overrides: str) -> float:
    return personal.run(MINE, *overrides).flows[0].goodput_bps


@check("the verdict on the claim follows from your threshold")
def judges_the_claim(work: Work) -> None:
    document = read_document(work.folder / CLAIM)
    with placed_in(document):
        claim = Claim.check(document.data)
    if claim.least is None or claim.most is None:
        raise Wrong(f"{CLAIM} has no threshold yet.", "Fill in least and most, before you run mine.yaml.")
    if not claim.least <= 1 / 3 <= claim.most or round(claim.most - claim.least, 6) > WIDEST_THRESHOLD:
        raise Wrong(
            f"{claim.least:.0%} to {claim.most:.0%} is no test of 'about a third'.",
            f"The range must hold a third, and be at most {100 * WIDEST_THRESHOLD:.0f} points wide.",
        )
    if claim.holds is None:
        raise Wrong(
            f"{CLAIM} has no verdict yet.", "Run mine.yaml both ways, and set holds to true or false."
        )
    personal = LESSON.personal(work.variant)
    kept = _goodput_bps(personal) / _goodput_bps(personal, NO_LOSS)
    if claim.holds != (claim.least <= kept <= claim.most):
        raise Wrong(
            "that is not the verdict that your threshold gives.",
            "Divide the goodput with loss by that without. The claim holds only if this is within your range.",
        )


def drawn_files(variant: str, solved: bool) -> dict[str, str]:
    brief = brief_of(variant)
    least, most, holds = (" 23%", " 43%", " false") if solved else ("", "", "")
    return {
        TRIAL: (
            "# Your brief. The check draws it again, so a change here does not count.\n"
            f"#   hosts            {brief.hosts}\n"
            f"#   switch capacity  {brief.switch_bps / 1e9:.0f}Gbps\n"
            f"#   budget           ${brief.budget:,}\n"
            f"#   slowest flow     at least {brief.least_gbps} Gb/s, with the fault below\n"
            + yaml.safe_dump(brief.trial(DESIGN), sort_keys=False, default_flow_style=None)
        ),
        DESIGN: "# Your fabric. Leaves and spines are per plane.\n"
        + yaml.safe_dump(brief.known_design if solved else STARTER, sort_keys=False),
        CLAIM: (
            "# The claim: at 1% loss on every plane, MRC keeps only about a third of its rate.\n"
            "# Before the run: it holds if the share of goodput kept is in this range. Write each like 50%.\n"
            f"least:{least}\nmost:{most}\n"
            f"# After the run: true or false.\nholds:{holds}\n"
        ),
    }


def draw(rng: Random) -> Experiments:
    experiment = {
        "engine": "sim",
        "seed": rng.randint(1, 9999),
        "topology": {
            "planes": rng.randint(2, 5),
            "leaves": 2,
            "spines": rng.randint(2, 5),
            "link_rate": f"{rng.randrange(25, 55, 5)}G",
        },
        "traffic": [{"from": "h1", "to": "h3", "size": f"{rng.randrange(4096, 6144, 64)}KiB"}],
        "faults": [{"name": "loss", "link": "uplinks", "do": "loss", "fraction": "0.5%"}],
    }
    return {MINE: experiment}


LESSON = Lesson(
    7,
    "design",
    "Design a fabric, and test a claim",
    90,
    draw,
    [
        Question(
            "full_price",
            "What is the multi-plane price, in dollars, that `mrclab size` gives for your brief in 4 planes?",
            "count",
            lambda personal: brief_of(personal.variant).full_price,
            "Give `mrclab size` your brief's figures, and read the multi-plane column.",
        ),
        Question(
            "goodput",
            "What is the goodput in `mrclab run mine.yaml`?",
            "rate",
            _goodput_bps,
            "It is in the summary's row for the flow.",
            tolerance=0.01,
        ),
        Question(
            "resent",
            "How many packets are resent in that run?",
            "count",
            lambda personal: personal.run(MINE).flows[0].retransmits or 0,
            "It is in the same row.",
        ),
        Question(
            "goodput_without",
            f"What is the goodput with --set {NO_LOSS}?",
            "rate",
            lambda personal: _goodput_bps(personal, NO_LOSS),
            "Run it again with that option.",
            tolerance=0.01,
        ),
    ],
    checks=[can_be_built, is_affordable, is_fast_enough, judges_the_claim],
    drawn_files=drawn_files,
)
