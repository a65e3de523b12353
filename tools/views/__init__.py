"""Views of projections, for the terminal. Text from a journal is always shown inert."""
