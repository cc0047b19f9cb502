"""A fabric: its topology file, its graph, its addresses and paths, and the program that its switches run."""
