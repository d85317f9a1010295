"""What every other tier builds on: the network's model, values, errors and the runtime."""
