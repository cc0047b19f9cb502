"""Compiling the hosts and the fabric with Cython, and using the result. docs/speed.md says how it works."""
