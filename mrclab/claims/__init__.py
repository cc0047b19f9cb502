"""The published claims, their thresholds, and the page of verdicts."""
