"""Stage 5: from the flat program to BMv2 JSON and P4Info."""
