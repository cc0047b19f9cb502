// The switch of an MRC fabric. Its tables are written once, at boot, and it knows nothing of failures:
// it follows the path in each packet, and trims what it has no room for.

#include <core.p4>
#include <v1model.p4>

// A program that brings its own egress still marks, even if that egress knows nothing of marking.
#if defined(OWN_EGRESS) && !defined(OWN_MARKING)
#define MARK_ON_ENTRY
#endif

#include "include/headers.p4"
#include "include/parser.p4"
#include "include/usid.p4"
#include "include/ecmp.p4"
#include "include/queue.p4"

const port_t NO_PORT = 511;

control MrcIngress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    // A packet that never gets an egress port is counted at the port where it came in.
    counter(PORTS, CounterType.packets_and_bytes) dropped_not_ipv6;
    counter(PORTS, CounterType.packets_and_bytes) dropped_hop_limit;

    Usid() usid;
    Ecmp() ecmp;
    Queue() queue;
#ifdef MARK_ON_ENTRY
    Mark() mark;
#endif

    apply {
        port_t port = NO_PORT;

        if (!hdr.ipv6.isValid()) {
            dropped_not_ipv6.count((bit<32>) std.ingress_port);
        } else if (hdr.ipv6.hop_limit <= 1) {
            dropped_hop_limit.count((bit<32>) std.ingress_port);
        } else if (hdr.ipv6.dst[127:96] == LOCATOR_BLOCK) {
            usid.apply(hdr.ipv6, std.ingress_port, port);
        } else {
            ecmp.apply(hdr.ipv6, meta.l4_ports, std.ingress_port, port);
        }

        if (port == NO_PORT) {
            mark_to_drop(std);
        } else {
            hdr.ipv6.hop_limit = hdr.ipv6.hop_limit - 1;
            std.egress_spec = port;
            queue.apply(hdr.ipv6, std, meta.backlog, meta.marking);
#ifdef MARK_ON_ENTRY
            if (std.egress_spec != NO_PORT) {
                mark.apply(hdr.ipv6, meta.marking, std.priority, port, std.ingress_global_timestamp);
            }
#endif
        }
    }
}

// IPv6 has no header checksum, and MRC's iCRC leaves out every field that a switch changes.
control NoChecksum(inout headers_t hdr, inout metadata_t meta) {
    apply { }
}

// A program can include this one and bring its own egress, as telemetry.p4 does.
#ifndef OWN_EGRESS
control MrcEgress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    Mark() mark;

    apply {
        mark.apply(hdr.ipv6, meta.marking, std.priority, std.egress_port, std.egress_global_timestamp);
    }
}

V1Switch(MrcParser(), NoChecksum(), MrcIngress(), MrcEgress(), NoChecksum(), MrcDeparser()) main;
#endif
