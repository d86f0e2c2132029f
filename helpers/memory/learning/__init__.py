"""Learning from what the user says: one call extracts statements, and one compares them with what is known."""
