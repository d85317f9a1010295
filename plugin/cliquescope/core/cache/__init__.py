"""Keeps derived data between calls, in memory and on the disk."""
