"""What an agent can do beside its loop. Pass any of these as `Agent(..., extensions=[...])`."""
