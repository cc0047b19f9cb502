// Back-to-sender trimming on top of mrc.p4: a trimmed packet turns round, and does not go on to be NACKed.
//
// It leaves by the port where it came in, addressed to its sender. From there, ordinary IPv6 routing takes it
// home, and its trimmed DSCP still lets it go first. experiments/back-to-sender has the hosts' side.

#define OWN_EGRESS
#define OWN_MARKING
#include "mrc.p4"

const bit<8> PROTOCOL_IPV6 = 41;

control ReturningIngress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    counter(PORTS, CounterType.packets_and_bytes) returned;

    MrcIngress() mrc;

    apply {
        bit<6> dscp_on_arrival = hdr.ipv6.dscp;
        mrc.apply(hdr, meta, std);

        // Only a trim changes the DSCP. The inner header must be there, to say whom the packet was for.
        if (hdr.ipv6.isValid() && hdr.ipv6.dscp != dscp_on_arrival && hdr.ipv6.next_header == PROTOCOL_IPV6) {
            returned.count((bit<32>) std.egress_spec);
            hdr.ipv6.dst = hdr.ipv6.src;
            std.egress_spec = std.ingress_port;
        }
    }
}

control MarkingEgress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    Mark() mark;

    apply {
        mark.apply(hdr.ipv6, meta.marking, std.priority, std.egress_port, std.egress_global_timestamp);
    }
}

V1Switch(MrcParser(), NoChecksum(), ReturningIngress(), MarkingEgress(), NoChecksum(), MrcDeparser()) main;
