// The blocks that a test program has not written itself, and its main.
#ifndef OWN_EGRESS
control Out(inout headers_t hdr, inout meta_t meta, inout standard_metadata_t std) { apply { } }
#endif
#ifndef OWN_CHECKSUMS
control Verify(inout headers_t hdr, inout meta_t meta) { apply { } }
control Update(inout headers_t hdr, inout meta_t meta) { apply { } }
#endif
control Write(packet_out packet, in headers_t hdr) { apply { packet.emit(hdr); } }
V1Switch(Read(), Verify(), In(), Out(), Update(), Write()) main;
