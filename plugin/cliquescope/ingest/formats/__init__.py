"""A reader for each format. Those of tables give a raw table, and those of graphs their parts."""
