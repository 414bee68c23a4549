"""One module a command: plans in, records out."""
