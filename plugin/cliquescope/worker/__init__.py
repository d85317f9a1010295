"""The process that the jar talks to, and the making of that jar."""
