"""The network's model: its schema, sets of nodes, adjacency, and snapshots of one state."""
