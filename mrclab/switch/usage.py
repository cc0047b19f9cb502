"""Where a program asks for something that its target cannot honour. It reads any BMv2 JSON."""

from collections.abc import Iterator
from typing import Any, NamedTuple

QUEUE_FIELDS = ("enq_timestamp", "enq_qdepth", "deq_timedelta", "deq_qdepth")
SET_FOR_EGRESS = (*QUEUE_FIELDS, "egress_global_timestamp", "egress_port", "egress_rid")
READ_AFTER_INGRESS = ("priority", "mcast_grp")
_WRITE_THEIR_FIRST = (
    "assign",
    "modify_field_rng_uniform",
    "modify_field_with_hash_based_offset",
    "register_read",
)


class Usage(NamedTuple):
    """In one control."""

    reads: set[str]  # fields of standard_metadata
    writes: set[str]
    primitives: set[str]


def usage(program: dict[str, Any], control: str) -> Usage:
    found = Usage(set(), set(), set())
    for pipeline in program.get("pipelines", ()):
        if pipeline["name"] != control:
            continue
        used = {number for table in pipeline["tables"] for number in table["action_ids"]}
        found.reads.update(
            _fields([pipeline["conditionals"], [table["key"] for table in pipeline["tables"]]])
        )
        for primitive in (
            p for action in program["actions"] if action["id"] in used for p in action["primitives"]
        ):
            written = 1 if primitive["op"] in _WRITE_THEIR_FIRST else 0
            found.primitives.add(primitive["op"])
            found.writes.update(_fields(primitive["parameters"][:written]))
            found.reads.update(_fields(primitive["parameters"][written:]))
    return found


def _fields(node: Any) -> Iterator[str]:
    pending = [node]
    while pending:
        match pending.pop():
            case ["standard_metadata", str(name)]:
                yield name
            case list(items):
                pending += items
            case dict(members):
                pending += members.values()


def mistakes(program: dict[str, Any]) -> Iterator[str]:
    """On any target."""
    ingress, egress = usage(program, "ingress"), usage(program, "egress")
    if early := [name for name in SET_FOR_EGRESS if name in ingress.reads - ingress.writes]:
        yield f"ingress reads {', '.join(early)}, which v1model sets only for egress. There it is always 0."
    if late := [name for name in READ_AFTER_INGRESS if name in egress.writes]:
        yield f"egress writes {', '.join(late)}, when the packet has already been queued. Write it in ingress."
    if meters := [meter["name"] for meter in program.get("meter_arrays", ())]:
        yield (
            f"the meter {meters[0]} calls every packet green, since `entries` cannot give it rates. "
            "On Mininet, set them with `p4rt SWITCH`."
        )
    for value_set in program.get("parse_vsets", ()):
        yield (
            f"the value_set {value_set['name']} is empty, since `entries` cannot fill one. Only a P4Runtime client "
            "of the embedded switch can. List its values in the `select` instead."
        )


def unseen_by_bmv2(program: dict[str, Any]) -> Iterator[str]:
    """Its own queues are always empty, since a link's rate is kept by a shaper after it."""
    egress = usage(program, "egress")
    if read := [name for name in QUEUE_FIELDS[1:] if name in egress.reads]:
        yield (
            f"egress reads {', '.join(read)}, but BMv2 cannot see the links' queues, so they stay near 0. "
            "Use --switch embedded or --engine sim, or keep an account of each port in ingress, as mrc.p4 does."
        )
    if "generate_digest" in egress.primitives:
        yield "egress calls digest, which BMv2 ignores there. Call it in ingress."
    if "priority" in usage(program, "ingress").writes:
        yield (
            "with BMv2, a frame's DSCP chooses its queue on a link, and `priority` does not. mrc.p4 keeps the two "
            "in step. If you have changed that, use --switch embedded or --engine sim."
        )
