"""Judge a model or a curve."""
