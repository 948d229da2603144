from .api.auditing import AuditResult, audit, clean
from .api.fitting import fit, load
from .api.ranking import rank
from .api.reading import read
from .errors import InputError
from .ranking.transformer import RankingSelector
from .synthesis.model import Model
from .version import __version__ as __version__

__all__ = ["AuditResult", "InputError", "Model", "RankingSelector"]
__all__ += ["audit", "clean", "fit", "load", "rank", "read"]
