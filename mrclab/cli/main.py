"""The `mrclab` command. Each subcommand imports what it needs when it runs, so that all start quickly."""

import io
import os
import signal
import sys
import warnings
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from mrclab.cli import course
from mrclab.cli.decode import decode, dissector
from mrclab.cli.init import init
from mrclab.cli.libmrc import libmrc
from mrclab.cli.options import (
    CompilerOption,
    EngineOption,
    ForceOption,
    OutOption,
    P4Option,
    PcapOption,
    SetOption,
    SwitchOption,
)
from mrclab.cli.output import complain, say
from mrclab.cli.p4 import compile_program, stf
from mrclab.cli.report import compare, report
from mrclab.cli.signals import leave_prompt, on_sigterm
from mrclab.cli.size import size
from mrclab.errors import InputError, MrclabError
from mrclab.fabric.program import COMPILERS
from mrclab.inputs.plugins import describe_failure
from mrclab.inputs.settings import setting
from mrclab.runs.notices import OUT_OF_MEMORY, IgnoredSettingWarning

app = Typer(
    help="A testbed and teaching lab for MRC, the Multipath Reliable Connection transport.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"mrclab {version('mrclab')}")
        raise Exit


def _with_compiler(overrides: list[str] | None, compiler: str | None) -> list[str]:
    chosen = [f"compiler={setting(compiler, '', COMPILERS, 'compiler')}"] if compiler else []
    return [*(overrides or []), *chosen]


@app.callback()
def _root(
    _: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def topo(
    topology: Annotated[str, Argument(help="A shipped name, or a YAML file.")] = "default",
    engine: EngineOption = None,
    switch: SwitchOption = None,
    p4: P4Option = None,
    entries: Annotated[
        str | None, Option(metavar="FILE.py:FUNCTION", help="Gives each switch more table entries.")
    ] = None,
    compiler: CompilerOption = None,
    out: OutOption = None,
    pcap: PcapOption = False,
    agentless: Annotated[
        list[str] | None,
        Option(
            metavar="HOSTS", help="Leave these hosts, like h2,h4, to an endpoint of your own. May repeat."
        ),
    ] = None,
    seed: Annotated[int, Option(help="Seeds every random choice.")] = 1,
    port: Annotated[
        int | None,
        Option(min=0, max=65535, metavar="N", help="The live page's, for ssh -L. Default: any that is free."),
    ] = None,
    no_page: Annotated[bool, Option("--no-page", help="Serve no live page.")] = False,
    transport: Annotated[str, Option(metavar="NAME|FILE.py:CLASS", help="mrc, a rival, or yours.")] = "mrc",
) -> None:
    """Boot a fabric, prove it with one write, and open the prompt and the live page. Commands may come from a pipe."""
    from mrclab.cli.run import new_folder, warn
    from mrclab.cli.topo import open_prompt
    from mrclab.runs.lab import Lab

    if no_page and port is not None:
        raise InputError("--port is the live page's, and --no-page turns that off. Give only one.")
    name = Path(topology).stem
    out = out or (new_folder(name) if pcap else None)
    lab = Lab(
        topology,
        engine=engine,
        switch=switch,
        p4=p4,
        transport=transport,
        entries=entries,
        compiler=compiler,
        seed=seed,
        out=out,
        pcap=pcap,
        name=name,
        agentless=agentless,
    )
    warn(lab.warnings)
    with on_sigterm(leave_prompt):
        raise Exit(open_prompt(lab, port=None if no_page else port or 0))


@app.command()
def run(
    experiment: Annotated[str, Argument(help="A shipped name, or a YAML file.")],
    engine: EngineOption = None,
    switch: SwitchOption = None,
    p4: P4Option = None,
    compiler: CompilerOption = None,
    out: OutOption = None,
    pcap: PcapOption = False,
    overrides: SetOption = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check it and estimate its cost; boot nothing.")
    ] = False,
    force: ForceOption = False,
) -> None:
    """Run one experiment. Exits 1 if a transfer fails or an expectation is missed."""
    from mrclab.cli.run import run_experiment

    raise Exit(
        run_experiment(
            experiment, engine, switch, p4, out, pcap, _with_compiler(overrides, compiler), dry_run, force
        )
    )


@app.command()
def sweep(
    experiment: Annotated[str, Argument(help="A shipped name, or a YAML file.")],
    over: Annotated[
        list[str] | None, Option(metavar="KEY=V1,V2", help="Values to try, like seed=1,2,3. May repeat.")
    ] = None,
    overrides: SetOption = None,
    engine: Annotated[
        str | None,
        Option(metavar="mininet|sim|flow", help="Default: the experiment's, $MRCLAB_ENGINE, or sim."),
    ] = None,
    switch: SwitchOption = None,
    p4: P4Option = None,
    compiler: CompilerOption = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: runs/sweeps/NAME.")] = None,
    jobs: Annotated[int | None, Option(metavar="N", help="Points at once. Default: one per core.")] = None,
    dask: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Check every point; run nothing.")] = False,
    force: ForceOption = False,
) -> None:
    """Run an experiment over lists of values and seeds. Run it again to resume. Exits 1 if a point fails."""
    from mrclab.cli.sweep import run_sweep
    from mrclab.sweeps.grid import plan_grid

    grid = plan_grid(experiment, over or [], _with_compiler(overrides, compiler), engine, switch, p4)
    raise Exit(run_sweep(grid, out, jobs, dask, dry_run, force))


@app.command()
def versus(
    experiment: Annotated[str, Argument(help="A shipped name, or a YAML file.")],
    against: Annotated[
        list[str] | None,
        Option(metavar="TRANSPORT", help="A name, or a YAML mapping. May repeat. Default: roce."),
    ] = None,
    single_plane: Annotated[
        bool, Option("--single-plane", help="Give the rivals one plane of the same total bandwidth.")
    ] = False,
    on: Annotated[str | None, Option(metavar="TOPOLOGY", help="Give the rivals this fabric.")] = None,
    engine: EngineOption = None,
    switch: SwitchOption = None,
    out: OutOption = None,
    overrides: SetOption = None,
    force: ForceOption = False,
) -> None:
    """Run an experiment beside its fault-free twin and beside another transport, and print the time each lost."""
    from mrclab.cli.versus import run_versus

    raise Exit(
        run_versus(
            experiment, against or ["roce"], single_plane, engine, switch, out, overrides or [], force, on
        )
    )


@app.command()
def claims(
    names: Annotated[list[str] | None, Argument(help="The claims to test. Default: all.")] = None,
    out: Annotated[Path, Option(metavar="DIR", help="An interrupted run resumes here.")] = Path(
        "runs/claims"
    ),
    jobs: Annotated[int | None, Option(min=1, help="Runs at once. Default: one per core.")] = None,
    list_only: Annotated[bool, Option("--list", help="List the claims and thresholds; run nothing.")] = False,
    full: Annotated[bool, Option("--full", help="Run a larger scale too, and compare the verdicts.")] = False,
) -> None:
    """Test the published claims in the simulator, and write one page of verdicts."""
    from mrclab.cli.claims import run_claims

    raise Exit(run_claims(names or [], out, jobs, list_only, full))


app.command()(report)
app.command()(compare)
app.command()(decode)
app.command()(dissector)
app.command()(size)
app.add_typer(course.app, name="lab")
app.command()(init)
app.command("compile")(compile_program)
app.command()(stf)
app.command()(libmrc)


@app.command("list")
def list_shipped() -> None:
    """List the shipped topologies and experiments."""
    from mrclab.cli.listing import list_shipped

    list_shipped()


@app.command()
def accelerate() -> None:
    """Compile the hosts and the fabric, so that runs are several times faster. It needs a C compiler."""
    from mrclab.cli.accelerate import accelerate

    accelerate()


@app.command()
def doctor() -> None:
    """Name whatever this machine lacks, and the fix."""
    from mrclab.cli.doctor import doctor

    raise Exit(doctor())


def _keep_out_of_their_home() -> None:
    """Under a sudo that keeps HOME, matplotlib would leave folders of root's there, and warn of them ever after."""
    if "SUDO_UID" in os.environ and os.geteuid() == 0:
        os.environ.setdefault("MPLCONFIGDIR", str(Path("~root/.cache/matplotlib").expanduser()))


def main() -> None:
    _keep_out_of_their_home()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        with on_sigterm(signal.default_int_handler), warnings.catch_warnings():
            warnings.simplefilter("ignore", IgnoredSettingWarning)  # the commands print these themselves
            app(prog_name="mrclab")
    except MrclabError as error:
        complain(error)
        sys.exit(error.exit_status)
    except MemoryError:
        complain(OUT_OF_MEMORY)
        sys.exit(1)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}." if error.filename else error)
        sys.exit(1)
    except Exception as error:
        if not (cause := describe_failure(error)):
            raise
        complain(f"a plug-in failed: {cause}")
        sys.exit(1)
