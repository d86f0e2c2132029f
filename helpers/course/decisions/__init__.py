"""The trials behind the decisions of lessons 04 to 06. They use the embedding model, and no chat model."""
