"""Priority flow control. It belongs to a switch's buffer and ports, so the P4 program never sees its frames."""
