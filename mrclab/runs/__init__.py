"""Labs and experiments on either engine: traffic, faults, the event log and results."""
