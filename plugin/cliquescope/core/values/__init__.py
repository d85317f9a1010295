"""The kinds of value that a property can hold, and columns of them."""
