// In-band telemetry on top of mrc.p4: a packet arrives carrying the longest wait that it met.
//
// The reading travels in the outer header's flow label. That is free, since the uSIDs choose the path
// and the hosts read the EV from the inner header, and the iCRC does not cover it.
// experiments/telemetry has the table entries and the hosts' side.

#define OWN_EGRESS
#define OWN_MARKING
#include "mrc.p4"

const bit<8> PROTOCOL_IPV6 = 41;
const time_t MAX_READING = 0xFFFF;  // a SACK echoes 16 bits

control TelemetryEgress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    // The sender put its EV here, which is no reading.
    action start_reading() {
        hdr.ipv6.flow_label = 0;
    }

    table telemetry_source {
        key = { std.ingress_port: exact @name("port"); }
        actions = { start_reading; NoAction; }
        const default_action = NoAction();
        size = PORTS;
    }

    time_t reading = 0;

    action read_backlog(bit<8> unit_bits) {
        reading = meta.backlog >> unit_bits;
    }

    table telemetry_port {
        key = { std.egress_port: exact @name("port"); }
        actions = { read_backlog; NoAction; }
        const default_action = NoAction();
        size = PORTS;
    }

    Mark() mark;

    apply {
        mark.apply(hdr.ipv6, meta.marking, std.priority, std.egress_port, std.egress_global_timestamp);

        // With no outer header, the flow label is what ECMP hashes. Leave it be.
        if (hdr.ipv6.next_header == PROTOCOL_IPV6) {
            telemetry_source.apply();
            telemetry_port.apply();
            if (reading > MAX_READING) {
                reading = MAX_READING;
            }
            if (reading > (time_t) hdr.ipv6.flow_label) {
                hdr.ipv6.flow_label = (bit<20>) reading;
            }
        }
    }
}

V1Switch(MrcParser(), NoChecksum(), MrcIngress(), TelemetryEgress(), NoChecksum(), MrcDeparser()) main;
