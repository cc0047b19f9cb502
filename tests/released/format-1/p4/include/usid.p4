// Source routing with SRv6 uSIDs. The destination address is the whole path:
//
//     fcbb:bb00 : 1001 : 1801 : 1002 : 3 ::      arrives at p1l1
//     fcbb:bb00 : 1801 : 1002 : 3 ::             leaves for p1s1
//
// A switch removes its own uSID and sends the packet to whoever is named next. It makes no choice,
// so there is nothing to recompute when a link fails.

const bit<32> LOCATOR_BLOCK = 0xfcbbbb00;

control Usid(inout ipv6_t ipv6, in port_t in_port, inout port_t out_port) {
    counter(PORTS, CounterType.packets_and_bytes) dropped_not_my_sid;
    counter(PORTS, CounterType.packets_and_bytes) dropped_no_usid_route;

    action shift() {
        // <lab 2: shift>
        ipv6.dst = ipv6.dst[127:96] ++ ipv6.dst[79:0] ++ 16w0;
        // </lab>
    }

    action not_mine() {
        dropped_not_my_sid.count((bit<32>) in_port);
    }

    table my_sid {
        key = { ipv6.dst[127:80]: exact @name("sid"); }
        actions = { shift; @defaultonly not_mine; }
        const default_action = not_mine();
        size = 16;
    }

    action forward(port_t port) {
        out_port = port;
    }

    action no_route() {
        dropped_no_usid_route.count((bit<32>) in_port);
    }

    // One static /48 route per neighbour.
    table usid_route {
        key = { ipv6.dst[127:80]: exact @name("sid"); }
        actions = { forward; @defaultonly no_route; }
        const default_action = no_route();
        size = PORTS;
    }

    apply {
        // <lab 2: apply>
        if (my_sid.apply().hit) {
            usid_route.apply();
        }
        // </lab>
    }
}
