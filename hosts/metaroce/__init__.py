"""MetaRoCE, for comparison."""
