"""Finds wrong values, the rules that the data obeys, and duplicate nodes, with no labels.

`reading` turns each table into `Records`: coded `columns`, with the context that links give them.
The checks take records and give `suspects`, each with a probability and a reason:

- of a value alone: `spelling`, `formats`, `placeholders`, `extremes`, `series` and `missing`;
- of a value in its context: `dependencies` with `contradictions`, and `sources`;
- of the exceptions to rules: `comparisons` with `blame`, and `structure`.

`values`, `rules` and `duplicates` gather the results for the procedures of those names.
"""
