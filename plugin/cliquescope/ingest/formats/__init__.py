"""A reader for each format. Those of tables give a sheet, and those of graphs give its parts."""
