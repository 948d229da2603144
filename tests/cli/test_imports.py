import subprocess
import sys


def test_a_command_loads_lightgbm_without_its_wrappers_libraries_which_stay_available():
    script = (
        "import sys, tabletwin.cli as cli; sys.meta_path.insert(0, cli._LightGbmAlone);"
        "import lightgbm, importlib.util as util;"
        "print({'sklearn', 'pandas'} & set(sys.modules), bool(util.find_spec('sklearn')))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set() True\n"
