"""Turns files and frames into typed tables. It knows no store."""
