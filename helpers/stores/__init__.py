"""The memory core: tables and vector stores, on SQLite or Oracle."""
