"""Surrogates for the columns that are never learned: identifiers and free text."""

from tabletwin.synthesis.surrogates.base import Surrogate
from tabletwin.synthesis.surrogates.learning import learn_surrogates

__all__ = ["Surrogate", "learn_surrogates"]
