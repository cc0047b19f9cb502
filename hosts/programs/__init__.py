"""What a real program links to, and the part of its host's agent that serves it."""
