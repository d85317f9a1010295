"""What a steward does with findings: decides them, fixes them, and keeps both.

A fix is a `changes.Change`, which says as text what was found and what it becomes. `editing` makes
it in the store, and `reloading` makes it again in each later load. `ledgers` opens the place where
decisions are kept, and `standing` says which of them hold now. A `reviewer` records them.

For the review page, a `desk` holds the `worklist`, `actions` decides parts of it, and `records`
describes what it is about.
"""
