"""Pages and figures, made from a run's folder and nothing else."""
