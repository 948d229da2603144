"""Surrogates for the columns that are never learned: identifiers and free text."""

from tabletwin.generators.standins.base import Standin
from tabletwin.generators.standins.learning import learn_standins

__all__ = ["Standin", "learn_standins"]
