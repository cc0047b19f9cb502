"""What a run leaves behind: its event log, and the figures that follow from it."""
