"""Lab 10: find a fabric's hidden faults from its hosts, and mend them."""

from contextlib import AbstractContextManager
from random import Random

from mrclab.course.lesson import Experiments, Lesson, Question, Work, Wrong, check
from mrclab.course.mystery import MEND, Mend, Mystery, mystery_of, read_mend
from mrclab.fabric.graph import load_fabric
from mrclab.runs.lab import Lab

MINE = "mine.yaml"
TEMPLATE = """\
# The links that no host is to use, like [p9l1-p9s2, p8l3-p8s1].
deny: [{deny}]
# The entries of usid_route to write again, like [{{switch: p9l1, to: p9s2, port: 7}}].
routes: [{routes}]
"""


def draw(rng: Random) -> Experiments:
    planes, leaves, spines = (rng.randint(3, 4) for _ in range(3))
    topology = {
        "planes": planes,
        "leaves": leaves,
        "spines": spines,
        "hosts_per_leaf": 2,
        "link_rate": "100G",
    }
    description = "Your fabric as it should be, with nothing wrong."
    traffic = [{"pattern": "alltoall", "size": "1MiB"}]
    return {MINE: {"description": description, "engine": "sim", "topology": topology, "traffic": traffic}}


def _mystery(variant: str) -> Mystery:
    return mystery_of(variant, LESSON.personal(variant).experiments[MINE]["topology"])


def _mend(work: Work) -> Mend:
    return read_mend(work.folder, load_fabric(_mystery(work.variant).topology))


def boot(work: Work) -> AbstractContextManager[Lab]:
    return _mystery(work.variant).booted(_mend(work))


@check("every table entry is right", 2)
def mends_the_table(work: Work) -> None:
    mystery = _mystery(work.variant)
    ports = {(each.switch, each.to): each.port for each in (mystery.wrong, *(_mend(work).routes or ()))}
    fabric = load_fabric(mystery.topology)
    if any(fabric.wire(*hop).port != port for hop, port in ports.items()):
        raise Wrong(
            "some switch sends a neighbour's packets out of the wrong port.",
            "Look for a switch that drops packets meant for another, and then at who sent them.",
        )


@check("the bad links are denied, and no others", 2)
def denies(work: Work) -> None:
    mystery = _mystery(work.variant)
    if set(map(frozenset, _mend(work).deny or ())) != {frozenset(mystery.dead), frozenset(mystery.lossy)}:
        raise Wrong(
            f"the links under `deny` in {MEND} are not the ones that lose packets.",
            "A link that only a wrong entry keeps empty is sound: mend the entry, and keep the link.",
        )


@check("every host writes to every other, and no packet is lost")
def loses_nothing(work: Work) -> None:
    with boot(work) as lab:
        lab.job(pattern="alltoall", size="1MiB")
        has_ended = lab.wait("2ms")
        result = lab.finish()
    lost = sum(fault.packets_hit or 0 for fault in result.faults) + result.switch_counters.get(
        "dropped_not_my_sid", 0
    )
    if lost or not (has_ended and result.passed):
        problem = f"{lost:,} packets were lost." if lost else "some write did not finish."
        raise Wrong(problem, f"`mrclab lab boot 10` applies {MEND}, so you can try it there.")


def drawn_files(variant: str, solved: bool) -> dict[str, str]:
    if not solved:
        return {MEND: TEMPLATE.format(deny="", routes="")}
    mystery = _mystery(variant)
    deny, cure = ", ".join(map("-".join, (mystery.dead, mystery.lossy))), mystery.cure
    return {
        MEND: TEMPLATE.format(
            deny=deny, routes=f"{{switch: {cure.switch}, to: {cure.to}, port: {cure.port}}}"
        )
    }


LESSON = Lesson(
    10,
    "diagnosis",
    "A diagnosis",
    60,
    draw,
    [
        Question(
            "dead_link",
            "Which two switches does the dead link join?",
            "names",
            lambda personal: " ".join(_mystery(personal.variant).dead),
            "`health` calls two links failed. Only one of them is.",
        ),
        Question(
            "lossy_link",
            "Which two switches does the lossy link join?",
            "names",
            lambda personal: " ".join(_mystery(personal.variant).lossy),
            "`health` names it.",
        ),
        Question(
            "loss",
            "What share of its packets does that link lose, in each direction? "
            "An error of up to 20% of the figure counts as right.",
            "share",
            lambda personal: _mystery(personal.variant).loss,
            "`health` measures it. If its two directions differ, take their mean.",
            tolerance=0.2,
        ),
        Question(
            "wrong_switch",
            "Which switch has the wrong entry?",
            "names",
            lambda personal: _mystery(personal.variant).wrong.switch,
            "It is not the switch that drops the packets, but the one that sent them there.",
            example="p9l1",
        ),
    ],
    checks=[mends_the_table, denies, loses_nothing],
    drawn_files=drawn_files,
    boot=boot,
)
