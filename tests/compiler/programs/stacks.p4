#include <v1model.p4>
header order_t { bit<8> what; bit<8> index; }
header tag_t { bit<1> bottom; bit<7> value; }
struct headers_t { order_t order; tag_t[3] tags; }
struct meta_t { }
parser Read(packet_in packet, out headers_t hdr, inout meta_t meta, inout standard_metadata_t std) {
    state start { packet.extract(hdr.order); transition tag; }
    state tag {
        packet.extract(hdr.tags.next);
        transition select(hdr.tags.last.bottom) { 1: accept; 0: tag; }
    }
}
control In(inout headers_t hdr, inout meta_t meta, inout standard_metadata_t std) {
    apply {
        if (std.parser_error == error.StackOutOfBounds) {
            std.egress_spec = 1;
        } else if (hdr.order.what == 1) {
            hdr.tags.pop_front(1);
        } else if (hdr.order.what == 2) {
            hdr.tags.push_front(1);
            hdr.tags[0] = { 0, 0x55 };
        } else {
            hdr.tags[hdr.order.index].value = hdr.tags[hdr.order.index].value + 0x10;
        }
    }
}
#include "rest.inc"
