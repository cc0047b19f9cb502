"""Labs 2 and 5: the starter fails, the solution passes, and each likely mistake fails for its own reason."""

import pytest
from coursework import problems

USID, QUEUE = "p4/include/usid.p4", "p4/include/queue.p4"
SHIFT = "ipv6.dst = ipv6.dst[127:96] ++ ipv6.dst[79:0] ++ 16w0;"


@pytest.mark.parametrize("number", [2, 5])
def test_the_solution_passes(tmp_path, number):
    assert problems(number, tmp_path) == {}


@pytest.mark.parametrize(("number", "said"), [(2, "named no neighbour"), (5, "was dropped at a full queue")])
def test_the_starter_fails(tmp_path, number, said):
    found = list(problems(number, tmp_path, solved=False).values())
    assert len(found) == 4 and said in found[0]


@pytest.mark.parametrize(
    ("number", "edit", "said"),
    [
        (2, (USID, SHIFT, "ipv6.dst = ipv6.dst << 16;"), "Bits 127 to 96 must stay"),
        (2, (USID, SHIFT, "ipv6.dst[95:16] = ipv6.dst[79:0];"), "last 16 bits must become zero"),
        (2, (USID, SHIFT, "ipv6.dst[95:80] = ipv6.dst[79:64];"), "All five later uSIDs move up"),
        (2, (USID, SHIFT, SHIFT.replace("16w0", "8w0")), "this is bit<120>, but bit<128> is needed"),
        (2, (USID, "if (my_sid.apply().hit) {", "my_sid.apply(); {"), "its first uSID is not p1l1's"),
        (5, (QUEUE, "truncate(TRIM_BYTES);", ""), "bytes, not 122"),
        (5, (QUEUE, "TRIM_BYTES - ETHERNET_AND_IPV6_BYTES", "TRIM_BYTES"), "claims 122 bytes of payload"),
        (5, (QUEUE, "ipv6.dscp = trim_dscp;", "ipv6.dscp = 12;"), "not 16 (trimmed_last_hop)"),
        (
            5,
            (QUEUE, "trim_dscp;\n                std.priority = PRIORITY_HIGH;", "trim_dscp;"),
            "waits behind",
        ),
        (5, (QUEUE, "length = TRIM_BYTES;", ""), "backlog grew by 1,162 bytes"),
        (5, (QUEUE, "trimmable &&", "ipv6.dscp == 4 &&"), "a resent packet was dropped"),
        (5, (QUEUE, "trimmable && ", ""), "class 0"),
        (5, (QUEUE, " && trim_dscp != 0", ""), "a port with trimming off"),
    ],
)
def test_a_mistake_fails_for_its_own_reason(tmp_path, number, edit, said):
    assert said in next(iter(problems(number, tmp_path, edit).values()))
