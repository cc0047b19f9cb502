// Four bytes to work on.
#include <v1model.p4>
header bytes_t { bit<8> a; bit<8> b; bit<8> c; bit<8> d; }
struct headers_t { bytes_t h; }
struct meta_t { @field_list(1) bit<8> kept; bit<8> lost; }
parser Read(packet_in packet, out headers_t hdr, inout meta_t meta, inout standard_metadata_t std) {
    state start { packet.extract(hdr.h); transition accept; }
}
