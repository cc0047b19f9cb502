"""The flow engine: a model in which transfers are fluids. It moves no packet, and runs no transport."""
