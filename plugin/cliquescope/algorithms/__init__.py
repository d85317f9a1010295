"""Graph algorithms: arrays in, arrays out. They know no store, label or query."""
