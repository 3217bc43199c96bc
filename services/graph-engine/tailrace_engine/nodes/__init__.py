"""The node types. Each is one file here, and one row in `table.py`."""
