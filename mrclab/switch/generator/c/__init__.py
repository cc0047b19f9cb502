"""The second back end: the same statements, printed as C.

What C has no code for, such as a meter or a number of over 128 bits, it hands to a line of Python. So every
program compiles, and only the packets that meet such a construct pay for it. `pipeline.h` has what the C calls.
"""
