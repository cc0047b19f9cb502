"""Turns BMv2 JSON into Python source, or C, in stages:

1. `v1model` lowers the program to the statements of `ir`, with `parser`, `control`, `primitives` and
   `operands`. The expressions simplify themselves as `algebra` builds them.
2. `propagate` carries known values forward, and specialises the code for each layout of the packet.
3. `prune` removes whatever no longer has a reader.
4. For Python, `packing` turns the reads and writes of the frame that are left into a few calls of `struct`, and
   `render` prints the result. For C, the package `c` prints it.

No text of the JSON reaches the source: only numbers, and the identifiers that `layout` makes up.
"""
