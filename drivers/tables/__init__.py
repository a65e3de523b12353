"""The one reader of tables that people have saved. `_table.py` says how to call it."""
