// mrc.p4, with what a usual program adds. The controller's packets say which part they are for.
#define OWN_EGRESS
#include "../../p4/mrc.p4"

const port_t CPU_PORT = 510;
const bit<8> ECHO = 0;
const bit<8> CLONE = 1;
const bit<8> MULTICAST = 2;
const bit<8> LEARN = 3;
const bit<8> LOOK_UP = 4;

@controller_header("packet_out")
header order_t { bit<8> what; bit<16> number; }
@controller_header("packet_in")
header answer_t { bit<16> result; bit<9> came_by; bit<7> pad; }
struct all_t { order_t order; answer_t answer; headers_t mrc; }
struct learned_t { bit<16> number; bit<9> port; }

parser Parse(packet_in packet, out all_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    MrcParser() mrc;
    state start { transition select(std.ingress_port) { CPU_PORT: order; default: frame; } }
    state order { packet.extract(hdr.order); transition accept; }
    state frame { mrc.apply(packet, hdr.mrc, meta, std); transition accept; }
}

control In(inout all_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    MrcIngress() mrc;
    register<bit<16>>(8) Last;
    counter(2000, CounterType.packets_and_bytes) by_number;
    direct_counter(CounterType.packets_and_bytes) hits;
    action_profile(4) shared;
    action_selector(HashAlgorithm.crc16, 16, 14) spread;

    action add(bit<16> amount) { hdr.answer.result = hdr.answer.result + amount; }
    table ageing {
        key = { hdr.order.number: exact; }
        actions = { add; NoAction; }
        counters = hits;
        support_timeout = true;
    }
    table profiled {
        key = { hdr.order.number: ternary @name("number"); }
        actions = { add; NoAction; }
        implementation = shared;
    }
    table selected {
        key = { hdr.order.what: exact @name("what"); hdr.order.number: selector; }
        actions = { add; NoAction; }
        implementation = spread;
    }

    apply {
        if (!hdr.order.isValid()) {
            mrc.apply(hdr.mrc, meta, std);
            return;
        }
        log_msg("order {} for {}", {hdr.order.what, hdr.order.number});
        Last.write((bit<32>) hdr.order.what, hdr.order.number);
        by_number.count((bit<32>) hdr.order.number);
        hdr.answer.setValid();
        hdr.answer = {0, std.ingress_port, 0};
        std.egress_spec = CPU_PORT;
        if (hdr.order.what == CLONE) {
            clone(CloneType.I2E, 5);
            mark_to_drop(std);
        } else if (hdr.order.what == MULTICAST) {
            std.mcast_grp = 7;
        } else if (hdr.order.what == LEARN) {
            digest<learned_t>(1, {hdr.order.number, std.ingress_port});
            mark_to_drop(std);
        } else if (hdr.order.what >= LOOK_UP) {
            ageing.apply();
            profiled.apply();
            selected.apply();
        }
    }
}

control Out(inout all_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply {
        if (std.instance_type != 0) {
            hdr.answer.setValid();
            hdr.answer = {std.egress_rid, 0, 0};
        }
    }
}

control Unchecked(inout all_t hdr, inout metadata_t meta) { apply { } }

control Deparse(packet_out packet, in all_t hdr) {
    MrcDeparser() mrc;
    apply {
        packet.emit(hdr.answer);
        mrc.apply(packet, hdr.mrc);
    }
}

V1Switch(Parse(), Unchecked(), In(), Out(), Unchecked(), Deparse()) main;
