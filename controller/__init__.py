"""Computes the switches' tables from the fabric, and installs them once."""
