#include "bytes.inc"
struct seen_t { bit<8> a; bit<9> port; }
control In(inout headers_t hdr, inout meta_t meta, inout standard_metadata_t std) {
    action send(@id(4) bit<9> port) { std.egress_spec = port; }
    action mark(bit<8> value) { hdr.h.d = value; }
    table spread {
        key = { hdr.h.a: exact @id(3); hdr.h.b: selector; hdr.h.c[3:0]: selector @name("low"); }
        actions = { send; }
        @name("paths") @max_group_size(8) implementation = action_selector(HashAlgorithm.identity, 64, 16);
        @name("spread_hits") counters = direct_counter(CounterType.packets);
        size = 0;
    }
    action_profile(16) marks;
    table by_port {
        key = { std.ingress_port: exact; }
        actions = { mark; }
        implementation = marks;
        @name("port_hits") counters = direct_counter(CounterType.packets);
        support_timeout = true;
    }
    apply {
        if (!spread.apply().hit) {
            digest<seen_t>(1, { hdr.h.a, std.ingress_port });
            hdr.h.a = 0xff;
        }
        by_port.apply();
    }
}
#include "rest.inc"
