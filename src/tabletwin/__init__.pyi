from .api.audit_result import AuditResult
from .api.auditing import audit
from .api.cleaning import CleanResult, clean
from .api.fitting import fit, load
from .api.ranking import RankResult, rank
from .api.reading import infer_schema, read
from .api.results import Chart
from .api.synthesizing import synth
from .api.twin import SaveResult, Twin
from .errors import InputError
from .ranking.transformer import RankingSelector
from .synthesis.linked.model import LinkedModel
from .synthesis.model import Model
from .tables.options import ReadOptions
from .tables.schema.public import TableSchema
from .version import __version__ as __version__

__all__ = ["AuditResult", "CleanResult", "InputError", "Model", "RankResult", "RankingSelector"]
__all__ += ["Chart", "LinkedModel", "ReadOptions", "SaveResult", "TableSchema", "Twin"]
__all__ += ["audit", "clean", "fit", "infer_schema", "load", "rank", "read", "synth"]
