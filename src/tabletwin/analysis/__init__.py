"""A study's own analyses: regression terms, survival outcomes and formulas."""
