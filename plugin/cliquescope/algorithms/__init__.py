"""Graph algorithms: arrays in, arrays out. They know no store, label or query.

    # A triangle of the nodes 0, 1 and 2, with node 3 linked to node 2.
    graph = Csr.undirected(np.array([0, 1, 2, 2]), np.array([1, 2, 0, 3]), node_count=4)
    cores.coreness(graph)  # [2, 2, 2, 1]
    triangle_counts.triangles_per_node(graph)  # [1, 1, 1, 0]

Nodes are numbered from 0. An entry is a position in `graph.neighbors`, so each link has two
entries, one in the row of each end.
"""
