"""One experiment over lists of values and seeds."""
