"""The command line and its rendering. Nothing here is for import."""
