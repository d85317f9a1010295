"""What passes between files and stores: typed tables, their origins, and reports."""
