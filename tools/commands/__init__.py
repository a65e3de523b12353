"""One module for each command. A command calls one function and one renderer."""
