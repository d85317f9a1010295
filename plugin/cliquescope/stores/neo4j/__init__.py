"""Neo4j as a store, over Bolt. The server needs no plugin."""
