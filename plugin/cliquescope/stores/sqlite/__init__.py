"""The embedded store: one SQLite file of ordinary tables."""
