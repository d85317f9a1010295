"""Scores links and cliques by how unusual the association of their attribute values is.

Take the links between films and countries. Scoring them has four steps:

1. `attributes` and `bins` put each node's values into a few bins, such as "1950 to 1959".
2. `counts` and `associations` count the links between each bin of one end and each of the other.
3. A model in `methods` turns those counts into a score per link, and can explain it.
4. `scorer` adds up the links of a clique. `reasons` and `suspects` put the score into words.

The default method also goes by the other evidence in `links`. `tuning` has the weights and budgets.
"""
