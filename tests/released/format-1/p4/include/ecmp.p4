// Ordinary IPv6 routing, for traffic that carries no path. A hash of the flow picks one of the
// equal-cost next hops, so all the packets of a flow take the same one.

control Ecmp(in ipv6_t ipv6, in bit<32> l4_ports, in port_t in_port, inout port_t out_port) {
    counter(PORTS, CounterType.packets_and_bytes) dropped_no_ipv6_route;

    bit<16> group = 0;
    bit<16> member = 0;

    action pick_member(bit<16> group_id, bit<16> members, bit<32> salt) {
        bit<32> crc;
        hash(crc, HashAlgorithm.crc32, 32w0,
             { ipv6.src, ipv6.dst, 4w0, ipv6.flow_label, ipv6.next_header, l4_ports },
             64w0x100000000);
        // A CRC is linear, so every switch would split flows the same way. Multiplying by an odd
        // number of the switch's own breaks that.
        bit<32> mixed = crc * salt;
        group = group_id;
        member = (bit<16>) (((mixed >> 16) * (bit<32>) members) >> 16);
    }

    action no_route() {
        dropped_no_ipv6_route.count((bit<32>) in_port);
    }

    table ipv6_route {
        key = { ipv6.dst: lpm @name("dst"); }
        actions = { pick_member; @defaultonly no_route; }
        const default_action = no_route();
        size = 8192;
    }

    action to_member(port_t port) {
        out_port = port;
    }

    table ecmp_member {
        key = {
            group: exact @name("group_id");
            member: exact @name("member");
        }
        actions = { to_member; @defaultonly no_route; }
        const default_action = no_route();
        size = 16384;
    }

    apply {
        if (ipv6_route.apply().hit) {
            ecmp_member.apply();
        }
    }
}
