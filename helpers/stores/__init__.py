"""Tables and vector stores, on SQLite, Oracle or PostgreSQL."""
