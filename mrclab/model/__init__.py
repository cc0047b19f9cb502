"""What every other part agrees on: fabrics, addresses, experiments, units and errors."""
