"""Following a plan, and the gate that has the last word on every command."""
