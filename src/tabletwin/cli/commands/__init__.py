"""One module a command, with a function of the same name."""
