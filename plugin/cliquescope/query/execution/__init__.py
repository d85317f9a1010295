"""Binds the operators of a plan, each as a stream of batches of rows."""
