"""LightGBM through its C interface.

Its Python package imports scikit-learn, SciPy and pandas, which takes longer than most of our jobs.
"""

import ctypes
import re
import weakref
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

_FLOAT32, _FLOAT64 = 0, 1
_GAIN = 1
_NORMAL_PREDICTION = _FIRST_ROUND = 0
_EVERY_ROUND = -1
_USUAL_MODEL_BYTES = 2**18


class Trees:
    """A trained model. `settings` are LightGBM's parameters."""

    def __init__(
        self, values: np.ndarray, label: np.ndarray, settings: dict[str, Any], rounds: int
    ) -> None:
        self._width, self._outputs = values.shape[1], settings.get("num_class", 1)
        rows, self._model = ctypes.c_void_p(), ctypes.c_void_p()
        # Not at exit, when another thread may still be training.
        weakref.finalize(self, _free, self._model, rows).atexit = False
        text = " ".join(f"{name}={value}" for name, value in settings.items()).encode()
        _call("DatasetCreateFromMat", *_matrix(values), text, None, ctypes.byref(rows))
        label = np.ascontiguousarray(label, dtype=np.float32)
        _call("DatasetSetField", rows, b"label", label.ctypes, len(label), _FLOAT32)
        _call("BoosterCreate", rows, text, ctypes.byref(self._model))
        is_finished = ctypes.c_int()
        for _ in range(rounds):
            _call("BoosterUpdateOneIter", self._model, ctypes.byref(is_finished))

    def gains(self) -> np.ndarray:
        found = np.empty(self._width)
        _call("BoosterFeatureImportance", self._model, _EVERY_ROUND, _GAIN, found.ctypes)
        return found

    def splits(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each split's column and its gain."""
        size, needed = 0, ctypes.c_int64(_USUAL_MODEL_BYTES)
        while size < needed.value:
            size, text = needed.value, ctypes.create_string_buffer(needed.value)
            what = _FIRST_ROUND, _EVERY_ROUND, _GAIN, ctypes.c_int64(size), ctypes.byref(needed)
            _call("BoosterSaveModelToString", self._model, *what, text)
        columns, gains = (
            b" ".join(re.findall(rb"\nsplit_%b=(.*)" % field, text.value)).split()
            for field in (b"feature", b"gain")
        )
        return np.array(columns, dtype=int), np.array(gains, dtype=float)

    def predict(self, values: np.ndarray) -> np.ndarray:
        """Return predictions[row, output]."""
        found = np.empty((len(values), self._outputs))
        what = _NORMAL_PREDICTION, _FIRST_ROUND, _EVERY_ROUND, b"num_threads=1"
        length = ctypes.byref(ctypes.c_int64())
        _call("BoosterPredictForMat", self._model, *_matrix(values), *what, length, found.ctypes)
        return found


def _matrix(values: np.ndarray) -> tuple[Any, ...]:
    """Describe a matrix to the library. Its `ctypes` attribute keeps the memory alive."""
    values = np.asarray(values, dtype=float, order="F" if values.flags.f_contiguous else "C")
    return values.ctypes, _FLOAT64, *values.shape, int(values.flags.c_contiguous)


def _free(model: ctypes.c_void_p, rows: ctypes.c_void_p) -> None:
    _call("BoosterFree", model)
    _call("DatasetFree", rows)


def _call(name: str, *arguments: Any) -> None:
    if getattr(_library(), f"LGBM_{name}")(*arguments):
        raise RuntimeError(f"LightGBM: {_library().LGBM_GetLastError().decode(errors='replace')}")


@cache
def _library() -> ctypes.CDLL:
    package = find_spec("lightgbm")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("No module named 'lightgbm'")
    folder = Path(package.origin).parent
    paths = [path for path in folder.glob("*/lib_lightgbm.*") if path.suffix != ".lib"]
    # A build that is not a wheel may keep the library elsewhere.
    if not paths:
        from lightgbm.libpath import _find_lib_path

        paths = list(map(Path, _find_lib_path()))
    library = ctypes.CDLL(str(paths[0]))
    library.LGBM_GetLastError.restype = ctypes.c_char_p
    return library
