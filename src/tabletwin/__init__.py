"""Make a synthetic twin of a table, audit it, and rank a table's features."""

import lazy_loader

# The public names stand in __init__.pyi. Each is imported on first use, so importing costs little.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
