"""Stage 2: from lines of text to a syntax tree."""
