"""Running one call in a fresh interpreter, where this process might crash or hang on it.

`multiprocessing` would import the user's script again, and cannot start from a pool's worker.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def call_in_new_process(function: Callable[..., T], /, *args: Any, **keywords: Any) -> T:
    """Return what the function returns, or raise what it raises, or else ChildProcessError."""
    import cloudpickle  # a user's own function may be a lambda, or live in their script

    done = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=cloudpickle.dumps((function, args, keywords)),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
    )
    if done.returncode:
        raise ChildProcessError(f"the process stopped with status {done.returncode}")
    sys.stderr.write(done.stderr.decode(errors="replace"))
    result, error = pickle.loads(done.stdout)
    if error:
        raise error
    return result


def _answer() -> None:
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # what the function prints must not mix with its result
        try:
            function, args, keywords = pickle.load(sys.stdin.buffer)
            pickle.dump((function(*args, **keywords), None), answers)
        except Exception as error:
            pickle.dump((None, error), answers)


if __name__ == "__main__":
    _answer()
