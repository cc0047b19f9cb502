"""The places where a fabric runs."""
