#include "bytes.inc"
bit<8> lowest_bit(in bit<8> x) {
    for (bit<8> i = 0; i < 8; i = i + 1) {
        if (x >> i & 1 == 1) { return i; }
    }
    return 0xff;
}
control In(inout headers_t hdr, inout meta_t meta, inout standard_metadata_t std) {
    // Counts the pairs below b whose sum is even, up to c in each row.
    action pairs() {
        for (bit<8> i = 0; i < hdr.h.b; i = i + 1) {
            bit<8> found = 0;
            for (bit<8> j = 0; j < hdr.h.b; j = j + 1) {
                if ((i + j) & 1 == 1) { continue; }
                if (found == hdr.h.c) { break; }
                found = found + 1;
            }
            hdr.h.d = hdr.h.d + found;
        }
    }
    action find() { hdr.h.d = lowest_bit(hdr.h.b); }
    table choose {
        key = { hdr.h.a: exact; }
        actions = { pairs; find; }
        const entries = { 1: pairs(); 2: find(); }
    }
    apply { choose.apply(); }
}
#include "rest.inc"
