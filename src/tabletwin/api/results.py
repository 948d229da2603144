"""What every result offers: its data, and that data as JSON, a page or a notebook view."""

import json
from abc import ABC, abstractmethod
from copy import deepcopy
from typing import Any

from tabletwin.files import PathLike, atomic


class Result(ABC):
    def __init__(self, data: dict[str, Any]) -> None:
        self._data = data

    @abstractmethod
    def _page(self) -> str: ...

    def to_dict(self) -> dict[str, Any]:
        return deepcopy(self._data)

    def to_json(self, path: PathLike) -> None:
        _write(json.dumps(self._data, indent=1, allow_nan=False) + "\n", path)

    def to_html(self, path: PathLike) -> None:
        _write(self._page(), path)

    def _repr_html_(self) -> str:
        from tabletwin.report.html import notebook_view

        return notebook_view(self._page())


def _write(text: str, path: PathLike) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8")
