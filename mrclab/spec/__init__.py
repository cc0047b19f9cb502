"""The experiment file, which puts a fabric, a transport, traffic and faults together."""
