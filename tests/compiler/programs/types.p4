#include <v1model.p4>
typedef bit<8> byte_t;
type bit<8> label_t;
const byte_t BASE = 0x10 + 2 * 3;
enum bit<8> Kind { SWAP = 1, COMPARE = 2, REMOVE = 3 }
enum Side { LEFT, RIGHT }
header kind_t { Kind kind; label_t label; bool flag; bit<7> rest; }
header pair_t { byte_t x; byte_t y; }
struct span_t { byte_t low; byte_t high; }
struct headers_t { kind_t k; pair_t first; pair_t second; }
struct meta_t { span_t span; Side side; }
parser Read(packet_in packet, out headers_t hdr, inout meta_t meta, inout standard_metadata_t std) {
    state start { packet.extract(hdr.k); packet.extract(hdr.first); transition accept; }
}
control In(inout headers_t hdr, inout meta_t meta, inout standard_metadata_t std) {
    apply {
        meta.span = { high = hdr.first.y, low = hdr.first.x };
        meta.side = hdr.k.flag ? Side.RIGHT : Side.LEFT;
        hdr.second = hdr.first;
        if (hdr.k.kind == Kind.SWAP) {
            hdr.first = { meta.span.high, meta.span.low };
        } else if (hdr.k.kind == Kind.COMPARE) {
            hdr.second.x = meta.side == Side.LEFT ? meta.span.low : meta.span.high;
            hdr.k.flag = hdr.first == hdr.second;
        } else {
            hdr.first.setInvalid();
            hdr.k.label = (label_t) (BASE + (byte_t) hdr.k.kind + hdr.second.minSizeInBytes());
        }
    }
}
#include "rest.inc"
