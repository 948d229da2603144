from pathlib import Path
from typing import Annotated

from typer import Option

from tabletwin.cli import options
from tabletwin.cli.commands.synth import synth
from tabletwin.cli.outputs import check_outputs
from tabletwin.cli.streams import say
from tabletwin.errors import InputError
from tabletwin.files import atomic


def demo(
    out: options.Folder = Path("tabletwin-demo"),
    linked: Annotated[
        bool, Option("--linked", help="Twin the linked tables instead of the one table.")
    ] = False,
    seed: options.Seed = 0,
) -> None:
    """Try it on a simulated hospital.

    Writes patients.csv and the linked tables in hospital/, and runs `synth` on the first. Needs no
    input and no network.
    """
    from tabletwin.demo import TARGET, hospital, hospital_tables

    patients, folder = out / "patients.csv", out / "hospital"
    frames = {folder / f"{name}.csv": one for name, one in hospital_tables(4000).items()}
    files = {
        path: one.write_csv().encode() for path, one in ({patients: hospital()} | frames).items()
    }
    check_outputs([], files)
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path}: this is not the demo's table, so it is kept. Change --out.")
    for path, content in files.items():
        with atomic(path) as draft:
            draft.write_bytes(content)
    say("Wrote tables of simulated patients. Now running:")
    if linked:
        say(f"  tabletwin synth {folder} --out {out / 'hospital-twin'}")
        synth(real=str(folder), out=out / "hospital-twin", seed=seed)
    else:
        say(f"  tabletwin synth {patients} --target {TARGET} --out {out}")
        synth(real=str(patients), out=out, target=TARGET, seed=seed)
        say("For linked tables, with each patient's visits and prescriptions, add --linked.")
