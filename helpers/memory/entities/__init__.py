"""Entities. Each is a view of the facts that have it as their subject."""
