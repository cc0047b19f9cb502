"""The same bytes, P4 and hosts, in virtual time."""
