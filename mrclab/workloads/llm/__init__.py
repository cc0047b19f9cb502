"""A training step of a large language model, from its shape and its degrees of parallelism."""
