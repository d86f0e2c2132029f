"""The lessons' chat model: recordings, rehearsals, and an `openai` client that needs no key."""
