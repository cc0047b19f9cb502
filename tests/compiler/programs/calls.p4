#include "bytes.inc"
bit<8> larger(in bit<8> x, in bit<8> y) {
    if (x > y) { return x; }
    return y;
}
bit<8> next(inout bit<8> x) { x = x + 1; return x; }
control Add(inout bit<8> x)(bit<8> amount) {
    apply {
        if (x == 0xff) { return; }
        x = x + amount;
    }
}
control Stop(inout bit<8> x) { apply { x = 0x77; exit; } }
control In(inout headers_t hdr, inout meta_t meta, inout standard_metadata_t std) {
    Add(1) one;
    Add(0x10) sixteen;
    // x is a copy, so the write to hdr.h.b neither shows in it nor survives.
    action copied(inout bit<8> x) { hdr.h.b = 0xee; hdr.h.c = x; x = x + 1; }
    apply {
        switch (hdr.h.a) {
            1: { hdr.h.d = larger(hdr.h.b, hdr.h.c); }
            2:
            3: { one.apply(hdr.h.b); sixteen.apply(hdr.h.c); }
            4: { copied(hdr.h.b); }
            5: { hdr.h.d = hdr.h.b + next(hdr.h.b); }
            6: { if (hdr.h.b == 0 || next(hdr.h.c) == 1) { hdr.h.d = 1; } }
            default: { Stop.apply(hdr.h.d); }
        }
        std.egress_spec = 1;
    }
}
#include "rest.inc"
