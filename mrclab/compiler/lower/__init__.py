"""Stage 4: from the typed tree to one flat program. Every call is inlined, and every value is a bit pattern."""
