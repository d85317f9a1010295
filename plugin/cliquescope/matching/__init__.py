"""Finds cliques in a snapshot, given the candidates for each slot."""
