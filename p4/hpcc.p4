// HPCC's signal on top of mrc.p4: a packet arrives carrying the load of the busiest port that it left by.
//
// A port's load is its queue plus what it has sent of late, both as times, over one round trip. HPCC has the
// sender work that out from each hop's raw readings. A SACK echoes only 16 bits, so here the switches do.
// experiments/hpcc has the table entries and the congestion controller.

#define OWN_EGRESS
#include "mrc.p4"

const bit<8> PROTOCOL_IPV6 = 41;
const bit<8> LOAD_FRACTION_BITS = 8;  // so a reading of 256 is a port that is just full
const time_t MAX_READING = 0xFFFF;

control HpccEgress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    register<time_t>(PORTS) recent_work;  // time spent sending, which fades over a round trip
    register<bit<48>>(PORTS) last_sent_at;

    bit<8> rtt_bits = 0;

    // A round trip is 2 ** round_trip_bits ticks, since a switch cannot divide.
    action measure(bit<8> round_trip_bits) {
        rtt_bits = round_trip_bits;
    }

    table load_port {
        key = { std.egress_port: exact @name("port"); }
        actions = { measure; NoAction; }
        const default_action = NoAction();
        size = PORTS;
    }

    // The sender put its EV here, which is no reading.
    action start_reading() {
        hdr.ipv6.flow_label = 0;
    }

    table load_source {
        key = { std.ingress_port: exact @name("port"); }
        actions = { start_reading; NoAction; }
        const default_action = NoAction();
        size = PORTS;
    }

    apply {
        load_port.apply();
        bit<32> port = (bit<32>) std.egress_port;
        time_t work;
        bit<48> before;
        recent_work.read(work, port);
        last_sent_at.read(before, port);
        time_t gap = (time_t) (std.egress_global_timestamp - before);
        work = (gap >> rtt_bits) == 0 ? work - ((work * gap) >> rtt_bits) : 0;
        work = work + meta.marking.own;
        recent_work.write(port, work);
        last_sent_at.write(port, std.egress_global_timestamp);

        if (hdr.ipv6.next_header == PROTOCOL_IPV6) {
            load_source.apply();
            // The depth is in packets. Those behind this one are taken to be of its size.
            time_t queue = (time_t) std.deq_qdepth * meta.marking.own;
            time_t reading = ((queue + work) >> rtt_bits) >> (TIME_FRACTION_BITS - LOAD_FRACTION_BITS);
            if (reading > MAX_READING) {
                reading = MAX_READING;
            }
            if (reading > (time_t) hdr.ipv6.flow_label) {
                hdr.ipv6.flow_label = (bit<20>) reading;
            }
        }
    }
}

V1Switch(MrcParser(), NoChecksum(), MrcIngress(), HpccEgress(), NoChecksum(), MrcDeparser()) main;
