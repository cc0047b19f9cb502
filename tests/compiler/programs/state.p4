#include "bytes.inc"
control In(inout headers_t hdr, inout meta_t meta, inout standard_metadata_t std) {
    register<bit<8>>(4) totals;
    counter(4, CounterType.packets_and_bytes) seen;
    meter(4, MeterType.packets) pace;
    direct_counter(CounterType.packets) hits;
    direct_meter<bit<8>>(MeterType.bytes) rate;
    action police() { rate.read(hdr.h.b); }
    table known { key = { hdr.h.a: exact; } actions = { NoAction; } counters = hits; }
    table policed { key = { hdr.h.a: exact; } actions = { police; } meters = rate; }
    apply {
        bit<32> index = (bit<32>) hdr.h.a;
        totals.read(hdr.h.c, index);
        totals.write(index, hdr.h.c + hdr.h.b);
        seen.count(index);
        pace.execute_meter(index, hdr.h.d);
        known.apply();
        policed.apply();
    }
}
#include "rest.inc"
