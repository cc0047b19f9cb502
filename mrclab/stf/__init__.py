"""Packet tests in p4c's STF format, run on the embedded switch with no network."""
