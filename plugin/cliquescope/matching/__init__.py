"""Finds cliques and fixed-length patterns in a snapshot, given the candidates for each slot."""
