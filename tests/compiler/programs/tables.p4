#include "bytes.inc"
control In(inout headers_t hdr, inout meta_t meta, inout standard_metadata_t std) {
    action mark(bit<8> value) { hdr.h.d = value; }
    action send(bit<9> port) { std.egress_spec = port; }
    action drop() { mark_to_drop(std); }
    table same { key = { hdr.h.b: exact; } actions = { mark; send; drop; } default_action = drop(); }
    table gone { key = { hdr.h.b: exact; } actions = { send; } }
    table prefix { key = { hdr.h.b: lpm; } actions = { mark; } size = 16; }
    table masked { key = { hdr.h.b: ternary; hdr.h.c[3:0]: exact @name("low"); } actions = { mark; } }
    table between { key = { hdr.h.b: range; } actions = { mark; } }
    table fixed {
        key = { hdr.h.b: ternary; hdr.h.c: range; }
        actions = { mark; }
        const entries = {
            (0x10 &&& 0xf0, 1 .. 3): mark(1);
            (0x11, _): mark(2);
        }
        const default_action = mark(3);
    }
    apply {
        if (hdr.h.a == 1) {
            switch (same.apply().action_run) { send: { hdr.h.c = 0x5e; } }
        } else if (hdr.h.a == 2) {
            if (prefix.apply().miss) { hdr.h.c = 0xff; }
        } else if (hdr.h.a == 3) {
            masked.apply();
        } else if (hdr.h.a == 4) {
            between.apply();
        } else if (hdr.h.a == 0xee) {
            hdr.h.setInvalid();
            gone.apply();
        } else {
            fixed.apply();
        }
    }
}
#include "rest.inc"
