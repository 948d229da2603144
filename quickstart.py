"""Set up .venv beside this file, then run the demo or the tests. Needs nothing but Python.

python quickstart.py demo [--out DIR]    install tabletwin, and run its demo
python quickstart.py test [PYTEST ARGS]  install every extra too, and run the tests
python quickstart.py install             install every extra, and stop
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = str(PROGRAMS / "python")
EVERY_EXTRA = "[analysis,database,formats,lint,neural,private,spark,test]"
# A file's tests stay in one process, since they share fitted models.
IN_PARALLEL = ("--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile")


def run(*command: str, folder: Path = ROOT) -> None:
    path = os.pathsep.join([str(PROGRAMS), os.environ.get("PATH", "")])
    if status := subprocess.call(command, cwd=folder, env=os.environ | {"PATH": path}):
        sys.exit(status)


def install(extras: str) -> None:
    wanted = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    receipt = VENV / f"installed-{hashlib.sha256(wanted + extras.encode()).hexdigest()[:12]}"
    if receipt.exists():
        return
    print(f"Installing into {VENV}. This takes a few minutes, once.", flush=True)
    if not any(PROGRAMS.glob("pip*")):
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    pip = ("-m", "pip", "install", "--quiet", "--disable-pip-version-check")
    run(PYTHON, *pip, "--constraint", "constraints.txt", "--editable", f".{extras}")
    receipt.touch()


def main(job: str = "", *arguments: str) -> None:
    if job == "demo":
        install("")
        run(PYTHON, "-m", "tabletwin", "demo", *arguments, folder=Path.cwd())
        print(f"\nThe command is now {PROGRAMS / 'tabletwin'}")
    elif job == "test":
        install(EVERY_EXTRA)
        run(PYTHON, "-m", "pytest", *IN_PARALLEL, *arguments)
    elif job == "install":
        install(EVERY_EXTRA)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("tabletwin needs Python 3.11 or later.")
    main(*sys.argv[1:])
