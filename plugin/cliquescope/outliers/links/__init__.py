"""Judges each link by its source, type and target. `suspectLinks` and the default score use it.

1. `typed` splits the links between two labels by type and direction.
2. Each kind of `evidence` measures a link with the link itself left out: `associated` values,
   `degrees`, `predictions` from an end's other links, `paths` between the ends, and `rules`.
3. `model` learns from wrong links what the evidence weighs, for each type.
4. `ranking` lists the links, and `suggestions` finds the end that was likelier meant.
"""
