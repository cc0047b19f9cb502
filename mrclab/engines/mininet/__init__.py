"""Real frames on veths, in real time."""
