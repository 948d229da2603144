"""From a real table to a model, and from a model to synthetic rows."""
