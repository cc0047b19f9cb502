"""What runs on a host. Nothing here does I/O or reads a clock."""
