#include "bytes.inc"
control In(inout headers_t hdr, inout meta_t meta, inout standard_metadata_t std) {
    apply {
        if (std.instance_type != 0) {
            std.egress_spec = 4;
            return;
        }
        meta.kept = 0xaa;
        meta.lost = 0xbb;
        std.egress_spec = 1;
        if (hdr.h.a == 1) { clone_preserving_field_list(CloneType.I2E, 5, 1); }
        if (hdr.h.a == 2) { resubmit_preserving_field_list(1); }
        if (hdr.h.a == 3) { std.mcast_grp = 9; }
        if (hdr.h.a == 4) { truncate(3); }
    }
}
#define OWN_EGRESS
control Out(inout headers_t hdr, inout meta_t meta, inout standard_metadata_t std) {
    apply {
        hdr.h.b = meta.kept;
        hdr.h.c = meta.lost;
        hdr.h.d = (bit<8>) std.egress_rid;
        if (std.egress_port == 1 && hdr.h.a == 5) { recirculate_preserving_field_list(1); }
        if (std.instance_type == 0 && hdr.h.a == 6) { clone(CloneType.E2E, 5); }
    }
}
#include "rest.inc"
