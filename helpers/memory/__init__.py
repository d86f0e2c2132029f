"""`MemoryManager`, and one module for each kind of memory."""
