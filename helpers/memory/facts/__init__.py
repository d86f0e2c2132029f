"""Facts that can be corrected, and how a model finds them."""
