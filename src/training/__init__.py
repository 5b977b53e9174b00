"""Train one policy."""
