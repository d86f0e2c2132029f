"""The agent: its toolbox, and the loop that joins a model to memory."""
