"""PostgreSQL with pgvector, behind `postgresql://` URLs. Its driver loads only when such a URL is opened."""
