"""Ranks and selects features: measures score, the evaluator feeds them, selectors choose."""
