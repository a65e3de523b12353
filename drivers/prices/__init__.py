"""Where rates come from: the list-price catalogue and the user's own file."""
