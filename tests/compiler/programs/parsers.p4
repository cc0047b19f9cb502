#include <v1model.p4>
error { Odd }
header start_t { bit<4> kind; bit<12> code; }
header byte_t { bit<8> value; }
header word_t { bit<16> value; }
header options_t { varbit<32> data; }
header_union either_t { byte_t narrow; word_t wide; }
struct headers_t { start_t start; either_t either; options_t options; }
struct meta_t { bit<9> port; }
parser Either(packet_in packet, out either_t either) {
    state start { transition select(packet.lookahead<bit<1>>()) { 0: narrow; 1: wide; } }
    state narrow { packet.extract(either.narrow); transition accept; }
    state wide { packet.extract(either.wide); transition accept; }
}
parser Read(packet_in packet, out headers_t hdr, inout meta_t meta, inout standard_metadata_t std) {
    Either() inner;
    state start {
        packet.extract(hdr.start);
        transition select(hdr.start.kind, hdr.start.code) {
            (1, 0x100 &&& 0xf00): masked;
            (1, 5 .. 11): ranged;
            (2, _): nested;
            (3, _): sized;
            (4, _): checked;
            default: other;
        }
    }
    state other { meta.port = 7; transition accept; }
    state masked { meta.port = 1; transition accept; }
    state ranged { meta.port = 2; packet.advance(8); transition accept; }
    state nested {
        inner.apply(packet, hdr.either);
        if (hdr.either.wide.isValid()) { meta.port = 3; } else { meta.port = 4; }
        transition accept;
    }
    state sized { packet.extract(hdr.options, (bit<32>) hdr.start.code * 8); transition accept; }
    state checked { verify(hdr.start.code[0:0] == 0, error.Odd); meta.port = 5; transition accept; }
}
control In(inout headers_t hdr, inout meta_t meta, inout standard_metadata_t std) {
    apply {
        std.egress_spec = meta.port;
        hdr.options.setInvalid();
        if (std.parser_error == error.Odd) { std.egress_spec = 6; }
        if (std.parser_error == error.PacketTooShort) { std.egress_spec = 8; }
    }
}
#include "rest.inc"
