"""What every check is given: the tables in one encoding, and counts over all their rows."""

from tabletwin.auditing.evidence.audited import Evidence
from tabletwin.auditing.evidence.views import RealSide, TableView, design_effect

__all__ = ["Evidence", "RealSide", "TableView", "design_effect"]
