// The headers that a switch reads. It never looks at MRC's own: those are the hosts' business.

typedef bit<9>  port_t;
typedef bit<64> time_t;  // clock ticks, with TIME_FRACTION_BITS below the point

const bit<32> PORTS = 512;

const bit<16> ETHERTYPE_IPV6 = 0x86DD;
const bit<8>  PROTOCOL_TCP   = 6;
const bit<8>  PROTOCOL_UDP   = 17;

const bit<2> ECN_NOT_CAPABLE = 0;
const bit<2> ECN_CONGESTED   = 3;

header ethernet_t {
    bit<48> dst;
    bit<48> src;
    bit<16> ether_type;
}

header ipv6_t {
    bit<4>   version;
    bit<6>   dscp;
    bit<2>   ecn;
    bit<20>  flow_label;
    bit<16>  payload_length;
    bit<8>   next_header;
    bit<8>   hop_limit;
    bit<128> src;
    bit<128> dst;
}

// The start of TCP and of UDP alike.
header ports_t {
    bit<16> src;
    bit<16> dst;
}

struct headers_t {
    ethernet_t ethernet;
    ipv6_t     ipv6;
    ports_t    ports;
}

// What egress needs to know, to mark a packet. Backlogs are times.
struct marking_t {
    bool   applies;
    bool   is_lossless;
    time_t from;
    time_t all_from;
    time_t own;  // the packet's own part of its port's backlog
}

struct metadata_t {
    bit<32> l4_ports;  // for the ECMP hash; zero if the packet has none
    time_t  backlog;   // the wait ahead of the packet at its port, for programs that build on this one
    marking_t marking;
}
