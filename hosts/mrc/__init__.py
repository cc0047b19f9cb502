"""The MRC transport."""
