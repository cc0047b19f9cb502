"""The embedded switch."""
