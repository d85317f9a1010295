"""What calls return: rows, frames and summaries."""
