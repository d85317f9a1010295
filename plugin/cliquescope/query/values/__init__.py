"""The values of the query language, and how columns hold them."""
