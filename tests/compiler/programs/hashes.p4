#include <v1model.p4>
header data_t { bit<72> text; bit<8> dice; bit<16> sum; }
header hashes_t { bit<32> crc32; bit<16> crc16; bit<8> bucket; }
struct headers_t { data_t data; hashes_t hashes; }
struct meta_t { }
parser Read(packet_in packet, out headers_t hdr, inout meta_t meta, inout standard_metadata_t std) {
    state start { packet.extract(hdr.data); transition accept; }
}
#define OWN_CHECKSUMS
control Verify(inout headers_t hdr, inout meta_t meta) {
    apply { verify_checksum(true, { hdr.data.text, hdr.data.dice }, hdr.data.sum, HashAlgorithm.csum16); }
}
control Update(inout headers_t hdr, inout meta_t meta) {
    apply { update_checksum(true, { hdr.data.text, hdr.data.dice }, hdr.data.sum, HashAlgorithm.csum16); }
}
control In(inout headers_t hdr, inout meta_t meta, inout standard_metadata_t std) {
    apply {
        hdr.hashes.setValid();
        hash(hdr.hashes.crc32, HashAlgorithm.crc32, 32w0, { hdr.data.text }, 64w1 << 32);
        hash(hdr.hashes.crc16, HashAlgorithm.crc16, 16w0, { hdr.data.text }, 32w1 << 16);
        hash(hdr.hashes.bucket, HashAlgorithm.identity, 8w0x10, { hdr.data.text[7:0] }, 8w10);
        bit<8> drawn;
        random(drawn, 8w4, 8w7);
        hdr.data.dice = drawn >> 2;
        std.egress_spec = (bit<9>) std.checksum_error;
    }
}
#include "rest.inc"
