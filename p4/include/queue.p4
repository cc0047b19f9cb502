// What happens at a busy port: a packet is trimmed or dropped as it comes, and marked as it leaves.
//
// v1model shows a queue's depth only at egress, when the packet has already waited. So ingress keeps
// its own account: for each port, the time at which everything sent to it so far will have left.
// The backlog is how far that lies in the future.

const bit<8> TIME_FRACTION_BITS = 16;  // a byte takes far less than one tick at 100 Gb/s

// Ethernet, two IPv6 headers, UDP and MRC's headers up to the timestamp: enough to name the packet.
// Under 114 the PSN is cut off. The receiver then counts the frame as too_short and sends no NACK, so
// the sender takes a full path for a broken one.
const bit<32> TRIM_BYTES = 122;
const bit<32> ETHERNET_AND_IPV6_BYTES = 54;

// A frame this small joins even a full queue, whole. A trim would save next to nothing, and would move
// MRC's 134-byte probe ahead of the data that it asks about.
const bit<32> SMALL_BYTES = TRIM_BYTES + 32;

const bit<3> PRIORITY_HIGH = 1;

const time_t NEVER = 0xFFFF_FFFF_FFFF_FFFF;  // the threshold of a port that does not mark

register<time_t>(PORTS) drained_at;

// A port that PFC can pause does not drain with the clock. So a lossless packet adds itself to this
// account as it comes, and takes itself off as it leaves.
register<time_t>(PORTS) lossless_backlog;

control Queue(inout ipv6_t ipv6, inout standard_metadata_t std, out time_t backlog, out marking_t marking) {
    register<time_t>(PORTS) last_byte_time;

    counter(PORTS, CounterType.packets_and_bytes) forwarded;
    counter(PORTS, CounterType.packets_and_bytes) trimmed;
    counter(PORTS, CounterType.packets_and_bytes) dropped_queue_full;

    time_t byte_time = 0;
    time_t ecn_min = 0;
    time_t ecn_max = 0;
    time_t limit = 0;
    bit<6> trim_dscp = 0;

    // Thresholds are backlogs, as times. A port that does not trim has a trimmed_dscp of 0.
    action set_port(time_t time_per_byte, time_t mark_from, time_t mark_all_from,
                    time_t queue_limit, bit<6> trimmed_dscp) {
        byte_time = time_per_byte;
        ecn_min = mark_from;
        ecn_max = mark_all_from;
        limit = queue_limit;
        trim_dscp = trimmed_dscp;
    }

    table port_config {
        key = { std.egress_spec: exact @name("port"); }
        actions = { set_port; NoAction; }
        const default_action = NoAction();
        size = PORTS;
    }

    bool urgent = false;
    bool trimmable = false;
    bool lossless = false;

    // Control packets, and packets that an earlier switch has trimmed.
    action go_first() {
        urgent = true;
    }

    // MRC's data, new or resent.
    action allow_trimming() {
        trimmable = true;
    }

#ifndef MARK_ON_ENTRY
    // RoCE's data, where PFC keeps the buffer from overflowing.
    action never_drop() {
        lossless = true;
    }
#endif

    // MRC names its traffic classes and leaves their numbers open, so the controller supplies them.
    table class_of_dscp {
        key = { ipv6.dscp: exact @name("dscp"); }
        actions = {
            go_first;
            allow_trimming;
#ifndef MARK_ON_ENTRY
            never_drop;
#endif
            NoAction;
        }
        const default_action = NoAction();
        size = 64;
    }

    apply {
        port_config.apply();
        class_of_dscp.apply();

        bit<32> port = (bit<32>) std.egress_spec;
        bit<32> length = std.packet_length;
        time_t now = (time_t) std.ingress_global_timestamp << TIME_FRACTION_BITS;
        time_t start;
        drained_at.read(start, port);
        time_t byte_time_was;
        last_byte_time.read(byte_time_was, port);
        last_byte_time.write(port, byte_time);
        // A port that has sped up is rid of its backlog far sooner than the account says.
        if (start < now || byte_time < byte_time_was) {
            start = now;
        }
        backlog = start - now;

        if (urgent) {
            // News of trouble must not wait behind the trouble.
            std.priority = PRIORITY_HIGH;
        } else if (lossless) {
            lossless_backlog.read(backlog, port);
            lossless_backlog.write(port, backlog + (time_t) length * byte_time);
        } else if (backlog > limit && length > SMALL_BYTES) {
            // <lab 5: trim>
            if (trimmable && trim_dscp != 0) {
                // The header still arrives, so the sender learns at once which packet to resend,
                // and that the path is full rather than broken.
                trimmed.count(port);
                truncate(TRIM_BYTES);
                length = TRIM_BYTES;
                ipv6.payload_length = (bit<16>) (TRIM_BYTES - ETHERNET_AND_IPV6_BYTES);
                ipv6.dscp = trim_dscp;
                std.priority = PRIORITY_HIGH;
            } else {
                dropped_queue_full.count(port);
                mark_to_drop(std);
                length = 0;
            }
            // </lab>
        }

        time_t own = (time_t) length * byte_time;
        if (length != 0) {
            forwarded.count(port);
            drained_at.write(port, start + own);
        }
        // A packet that finds no more than its own length ahead has met no queue, so egress can pass it by.
        bool may_mark = backlog > own && ecn_min != NEVER && ipv6.ecn != ECN_NOT_CAPABLE;
        marking = { may_mark || lossless, lossless, ecn_min, ecn_max, own };
    }
}

// A mark tells of the queue behind a packet. Given as the packet leaves, it reaches the sender sooner than
// the delay that this queue will cause. BMv2 runs egress before our links' queues, so there it comes later.
control Mark(inout ipv6_t ipv6, in marking_t marking, in bit<3> priority, in port_t port, in bit<48> ticks) {
    counter(PORTS, CounterType.packets_and_bytes) marked;

    bit<16> top_chance;

    // MRC leaves this table empty. DCQCN's paper marks only 1% at the upper threshold, and all above it.
    action set_chance(bit<16> in_65536) {
        top_chance = in_65536;
    }

    table mark_chance {
        key = { port: exact @name("port"); }
        actions = { set_chance; NoAction; }
        const default_action = NoAction();
        size = PORTS;
    }

    apply {
        if (priority == 0 && marking.applies) {
            time_t behind = 0;
            if (marking.is_lossless) {
                lossless_backlog.read(behind, (bit<32>) port);
                behind = behind |-| marking.own;
                lossless_backlog.write((bit<32>) port, behind);
            } else {
                // From when this packet has gone until the port has drained, it sends what is behind it.
                drained_at.read(behind, (bit<32>) port);
                behind = behind |-| (((time_t) ticks << TIME_FRACTION_BITS) + marking.own);
            }
            if (behind > marking.from && ipv6.ecn != ECN_NOT_CAPABLE) {
                // The chance of a mark rises from none at one threshold to certainty at the other.
                time_t threshold;
                random(threshold, marking.from, marking.all_from);
                top_chance = 0;
                if (mark_chance.apply().hit) {
                    bit<16> draw;
                    random(draw, 0, 0xFFFF);
                    if (draw >= top_chance) {
                        threshold = marking.all_from;
                    }
                }
                if (behind > threshold) {
                    marked.count((bit<32>) port);
                    ipv6.ecn = ECN_CONGESTED;
                }
            }
        }
    }
}
