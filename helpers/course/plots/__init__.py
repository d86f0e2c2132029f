"""The plots that only the lessons draw."""
