"""Turns query text into a syntax tree."""
