"""What the built-in compiler takes, and p4c refuses or drops. Both switches must still run it."""

import pytest
from compiler.running import program_text, run_on

from mrclab.compiler import build_program

SET = "action set(bit<8> v) { hdr.h.d = v; }"
EGRESS = """#define OWN_EGRESS
control Out(inout headers_t hdr, inout meta_t meta, inout standard_metadata_t std) {
    apply {
        hdr.h.b = meta.kept;
        hdr.h.c = meta.lost;
        hdr.h.d = (bit<8>) std.ingress_port;
        if (hdr.h.a == 4 && std.egress_port == 1) { recirculate({ meta.kept }); }
    }
}"""
CASES = {
    "loops in an apply block": (
        {
            "body": """
            for (bit<8> i in hdr.h.a .. hdr.h.b) { hdr.h.b = 0; hdr.h.c = hdr.h.c + 1; }
            for (bit<8> x in { 1, hdr.h.d, 3 }) { hdr.h.d = hdr.h.d * 2 + x; }
            for (int<8> i in -2 .. 1) { if (hdr.h.a == 9) { exit; } std.egress_spec = std.egress_spec + 1; }"""
        },
        "packet 0 fdff0001\nexpect 4 fd000311 $\npacket 0 09080000\nexpect 0 09080007 $",
    ),
    "a loop over a stack": (
        {
            "body": """bytes_t[2] both; both[0] = hdr.h; both[1] = { 5, 0, 0, 0 };
            for (bytes_t each in both) { hdr.h.d = hdr.h.d * 16 + each.a; }"""
        },
        "packet 0 03000000\nexpect 0 03000035 $",
    ),
    "the older clone, resubmit and recirculate": (
        {
            "top": EGRESS,
            "body": """
            if (std.instance_type != 0) { std.egress_spec = 4; return; }
            meta = { 0xaa, 0xbb };
            std.egress_spec = 1;
            if (hdr.h.a == 1) { clone3(CloneType.I2E, 5, { std.ingress_port, meta.lost }); }
            if (hdr.h.a == 2) { clone3(CloneType.I2E, 5, std); mark_to_drop(); }
            if (hdr.h.a == 3) { resubmit(meta); }""",
        },
        """mirroring_add 5 2
        packet 7 01000000\nexpect 1 01aabb07 $\nexpect 2 0100bb07 $
        packet 7 02000000\nexpect 2 02000007 $
        packet 0 03000000\nexpect 4 03aabb00 $
        packet 0 04000000\nexpect 4 04aa0000 $""",
    ),
    "a shared profile with a default action": (
        {
            "declared": SET
            + """action_profile(4) both;
            table t { key = { hdr.h.a: exact; } actions = { set; } implementation = both; const default_action = set(9); }
            table u { key = { hdr.h.b: exact; } actions = { set; } implementation = both; }""",
            "body": "t.apply(); switch (u.apply().action_run) { set: { hdr.h.c = 1; } }",
        },
        """add t hdr.h.a:1 set(v:5)\nadd u hdr.h.b:1 set(v:6)
        packet 0 00000000\nexpect 0 00000009 $
        packet 0 01000000\nexpect 0 01000005 $
        packet 0 00010000\nexpect 0 00010106 $""",
    ),
    "digests of any shape": (
        {
            "body": """digest(1, hdr.h.a); digest(1, { true, (int<8>) hdr.h.b, hdr.h }); digest(1, hdr.h);
            hdr.h.a = 1;"""
        },
        "packet 0 00000000\nexpect 0 01000000 $",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_packets_come_out_as_expected(case, switch, tmp_path):
    parts, test = CASES[case]
    (tmp_path / "p.p4").write_text(program_text(**parts))
    (tmp_path / "p.stf").write_text(test)
    assert run_on(switch, build_program(tmp_path / "p.p4", "builtin"), tmp_path / "p.stf").problems == []
