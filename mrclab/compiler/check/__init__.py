"""Stage 3: from the syntax tree to a typed tree, in which names are resolved and every cast is explicit."""
