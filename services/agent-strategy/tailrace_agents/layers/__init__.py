"""The layers that agents are made of. `table.py` registers them."""
