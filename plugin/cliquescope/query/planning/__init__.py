"""Turns a syntax tree into a logical plan, and improves that without reading any data."""
