"""The `mrclab` command and its prompt."""
