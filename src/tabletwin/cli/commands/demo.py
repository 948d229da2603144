from pathlib import Path

from tabletwin.cli import options
from tabletwin.cli.commands.synth import synth
from tabletwin.cli.outputs import check_outputs
from tabletwin.cli.streams import say
from tabletwin.errors import InputError
from tabletwin.files import atomic


def demo(out: options.Folder = Path("tabletwin-demo"), seed: options.Seed = 0) -> None:
    """Try it on a simulated hospital table.

    Writes patients.csv, and runs `synth` on it. Needs no input and no network.
    """
    from tabletwin.demo import TARGET, hospital

    patients = out / "patients.csv"
    check_outputs([], [patients])
    content = hospital().write_csv().encode()
    if patients.exists() and patients.read_bytes() != content:
        raise InputError(f"{patients}: this is not the demo's table, so it is kept. Change --out.")
    with atomic(patients) as draft:
        draft.write_bytes(content)
    say("Wrote a table of simulated patients. Now running:")
    say(f"  tabletwin synth {patients} --target {TARGET} --out {out}")
    synth(real=str(patients), out=out, target=TARGET, seed=seed)
