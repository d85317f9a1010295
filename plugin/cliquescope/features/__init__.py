"""What users can do with a database, as plain functions of a `Session`."""
