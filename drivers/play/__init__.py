"""Playtests: a controller plays a web game, and every step goes to the journal."""
