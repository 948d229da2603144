"""Writing several outputs so that they replace the earlier ones together, or not at all."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tabletwin.errors import InputError
from tabletwin.files import atomic


@contextmanager
def staging(finals: Iterable[Path]) -> Iterator[Path]:
    """Give a scratch folder, whose files of the same names become `finals` if all goes well."""
    with ExitStack() as stack:
        drafts = {final: stack.enter_context(atomic(final)) for final in finals}
        out = next(iter(drafts)).parent
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=".", dir=out)))
        try:
            yield folder
        except InputError as error:
            raise InputError(str(error).replace(str(folder), str(out))) from None
        for final, draft in drafts.items():
            (folder / final.name).replace(draft)
