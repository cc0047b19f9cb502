"""Stacks of header unions, in the JSON that p4c gives them."""

import pytest
from switch.programs import Program, assign, call, extract, frames, op, typed

STACK, COPY = typed("header_union_stack", "u"), typed("header_union_stack", "copy")


def options(*ingress):
    """After a count, up to three options: a short one of one byte, or after 0xFF a long one of two."""
    program = Program(h={"count": 8})
    program.add("header_union_types", "option", headers=[["short", "short_t"], ["long", "long_t"]])
    for stack in "u", "copy":
        unions = []
        for i in range(3):
            short = program.header(f"{stack}[{i}].short", {"kind": 8}, "short_t")
            long = program.header(f"{stack}[{i}].long", {"value": 16}, "long_t")
            unions.append(
                program.add("header_unions", f"{stack}[{i}]", union_type="option", header_ids=[short, long])
            )
        program.add("header_union_stacks", stack, union_type="option", size=3, header_union_ids=unions)
    program.state("start", [extract("h")], default="short")
    last = typed("union_stack_field", ["u", "short", "kind"])
    cases = [(0, None, None), (0xFF, None, "long")]
    program.state("short", [extract(["u", "short"], "union_stack")], [last], cases, "short")
    program.state("long", [extract(["u", "long"], "union_stack")])
    program.ingress = [*ingress, assign("h.count", op("size_stack", STACK))]
    return program.switch()


@pytest.mark.parametrize(
    ("ingress", "sent", "received"),
    [
        ([], "00 01 00 aa", "02 01 00 aa"),
        ([assign("u[2].long.value", 7)], "00 01 ff 1234 aa", "03 01 ff 0007 aa"),
        ([assign("u[0].short.kind", "std.parser_error")], "00 01 02 04 05", "03 03 02 04 05"),
        ([call("pop", STACK, 1)], "00 01 ff 1234 aa", "02 ff 1234 aa"),
        ([call("push", STACK, 1)], "00 01 ff 1234 aa", "03 01 ff aa"),
        ([call("assign_union_stack", COPY, STACK)], "00 ff 1234 aa", "02 ff 1234 ff 1234 aa"),
    ],
    ids=["ends", "mixed", "overflows", "pop", "push", "assign"],
)
def test_a_stack_of_unions(ingress, sent, received):
    assert frames(options(*ingress), bytes.fromhex(sent)) == [bytes.fromhex(received)]
