"""Training workloads, as each host runs its part of them."""
