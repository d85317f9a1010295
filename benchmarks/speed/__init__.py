"""Timings, beside peers where there are any."""
