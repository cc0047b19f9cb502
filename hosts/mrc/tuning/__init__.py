"""What the specification leaves to each implementation: when to wait, how much to send, and what to believe."""
