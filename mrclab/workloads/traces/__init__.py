"""Jobs that replay traces which other tools wrote."""
