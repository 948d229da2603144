"""Fresh look-alikes for the columns that are never learned: identifiers and free text."""

from tabletwin.generators.standins.base import Standin
from tabletwin.generators.standins.learning import learn_standin, learn_standins

__all__ = ["Standin", "learn_standin", "learn_standins"]
