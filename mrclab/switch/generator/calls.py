"""What each `call` of the IR means, as Python. The C back end has its own code for the common ones."""

from typing import NamedTuple

from mrclab.switch.generator.ir import Expr, code, slots
from mrclab.switch.hashes import ALGORITHMS
from mrclab.switch.schema import INDIRECT


class Call(NamedTuple):
    template: str  # `#` is its number, and `*` a list of all its arguments
    construct: str = ""  # what a P4 programmer would call it, if C leaves it to Python


_DIRECT = "direct counters, direct meters or idle timeouts"
_REPLICATION = "cloning, multicast, resubmission or recirculation"

CALLS = {
    # Numbers
    "clamp": Call("min(max({}, {}), {})"),
    "quotient": Call("quotient({}, {})"),
    "remainder": Call("remainder({}, {})"),
    "random": Call("randint({}, {})"),
    **{f"hash_{name}": Call(f"hash_{name}({{}})", f"this use of the hash {name}") for name in ALGORITHMS},
    "tuple": Call("(*)"),
    "list": Call("[*]"),
    # The frame, and other bytes
    "length": Call("len(frame)"),
    "peek": Call("peek(frame, {}, {})", "varbits"),
    "cut": Call("{}[:{}]"),
    "append": Call("{} + {}"),
    "in_value_set": Call("in_value_set(state.value_sets[#], {})", "value sets"),
    # Arrays
    "count": Call("counter#[{}] += {}", "very large counters"),
    "read": Call("register#.get({}, 0)", "very large or wide registers"),
    "write": Call("register#[{}] = {}", "very large or wide registers"),
    "meter": Call("meter#[{}].colour({}, {})", "meters"),
    # Tables. A row has its action's number, and then its arguments
    "lookup": Call("lookup#({})"),
    "missed": Call("{} is None"),
    "default": Call("table#.default"),
    "item": Call("{}[{}]"),
    "count_entry": Call("{}[-1].count += {}", _DIRECT),
    "meter_entry": Call("{}[-1].meter.colour({}, {})", _DIRECT),
    "note_hit": Call("{}[-1].hit_at = {}", _DIRECT),
    "is_indirect": Call(f"{{}}[0] == {INDIRECT}", "action profiles"),
    "member": Call("{}[1].choose({})", "action profiles"),
    # Messages
    "fail": Call("fail(MESSAGES[#])"),
    "log": Call("state.on_log(formatted(MESSAGES[#], [*]))", "log_msg"),
    "digest": Call("state.send_digest(MESSAGES[#], [*])", "digests"),
    # What becomes of the packet
    "dropped": Call("()"),
    "sent": Call("(({}, {}, {}),)"),
    "held": Call("(({}, {}, ({}, leave)),)"),
    "after_ingress": Call("replicator.after_ingress(frame, {}, {})", _REPLICATION),
    "after_egress": Call("replicator.after_egress(frame, {}, {})", _REPLICATION),
}


def as_python(call: Expr) -> Expr:
    template = CALLS[call.text].template.replace("#", str(call.number)).replace("*", slots(len(call.args)))
    return code(template, *call.args, low=call.low, high=call.high)
