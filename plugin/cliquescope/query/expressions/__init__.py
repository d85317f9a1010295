"""Binds expressions, and holds the operators and functions that they call."""
