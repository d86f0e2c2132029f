"""`memory.add`: storing the messages of somebody else's loop. Start with `adder.py`."""
