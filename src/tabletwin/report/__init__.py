"""Results as HTML and terminal text. Reads their `to_dict()` form, and computes nothing."""
