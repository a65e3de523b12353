"""One module for each command. A command parses its flags, does its work and returns a `Result`.

Commands that scripts call often import their view only when it is drawn, since rich loads slowly.
"""
