"""The network in memory: schema, typed tables, snapshot, adjacency, errors and the task runner."""
