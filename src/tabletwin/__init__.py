"""Make a synthetic twin of a table, audit it, and rank a table's features."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tabletwin.version import __version__ as __version__

# Each name is imported on first use, so that `import tabletwin` costs nothing.
_HOMES = {
    "AuditResult": "api.auditing",
    "InputError": "errors",
    "Model": "synthesis.model",
    "RankingSelector": "ranking.transformer",
    "audit": "api.auditing",
    "clean": "api.auditing",
    "fit": "api.fitting",
    "load": "api.fitting",
    "rank": "api.ranking",
    "read": "api.reading",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from tabletwin.api.auditing import AuditResult as AuditResult
    from tabletwin.api.auditing import audit as audit
    from tabletwin.api.auditing import clean as clean
    from tabletwin.api.fitting import fit as fit
    from tabletwin.api.fitting import load as load
    from tabletwin.api.ranking import rank as rank
    from tabletwin.api.reading import read as read
    from tabletwin.errors import InputError as InputError
    from tabletwin.ranking.transformer import RankingSelector as RankingSelector
    from tabletwin.synthesis.model import Model as Model


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tabletwin' has no attribute {name!r}")
    return getattr(import_module(f"tabletwin.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
