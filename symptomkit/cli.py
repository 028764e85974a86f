"""The symptomkit command. Each command imports what it needs, so that --help is quick."""

import gc
import json
import logging
import signal
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from symptomkit._version import __version__
from symptomkit.errors import InputError, NotebookFailed, plain_message

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the reports.")]
Pdf = Annotated[bool, typer.Option("--pdf", help="Also print each report, with Chromium, Chrome or Edge.")]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"symptomkit {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Reports on symptom states and on the consistency of symptom reporting."""


@app.command()
def demo(out: Out = Path("reports"), pdf: Pdf = False) -> None:
    """Write two simulated studies and render them."""
    from symptomkit.examples import write_examples
    from symptomkit.report.publish.folder import write_index

    trial, diary = write_examples()
    print(f"The examples are {trial} and {diary}. A first run is slower, as it compiles.")
    # A process compiles on one core, so the diary gets a process of its own.
    command = [sys.executable, "-m", "symptomkit", "report", str(diary), "--out", str(out), *["--pdf"] * pdf]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as beside:
        try:
            failed, complete = _render([trial], out, pdf=pdf)
            said = beside.communicate()[0]
        finally:
            beside.terminate()
    if written := [line for line in said.splitlines() if line.startswith("Wrote")]:
        print(*written, sep="\n")
    else:
        failed.append(diary.name)
    print(f"Wrote {write_index(out, failed)}")
    if beside.returncode or not complete:
        raise typer.Exit(1)


@app.command()
def init(
    data_file: Annotated[Path, typer.Argument(metavar="DATA_FILE")],
    out: Annotated[Path, typer.Option(metavar="STUDY.toml", help="The study file to write.")] = Path(
        "study.toml"
    ),
) -> None:
    """Draft a study file from a data file."""
    from symptomkit.data.draft.open_keys import open_keys
    from symptomkit.data.draft.study_file import draft_study

    if out.exists():
        raise InputError(f"{out} exists already. Name another file with --out.")
    text = draft_study(data_file, out)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(text, "utf-8")
    left_open = open_keys(tomllib.loads(text))
    task = f"Settle {', '.join(left_open)}, which it leaves open" if left_open else "Read it through"
    print(f"Wrote {out}. {task}, and then run `symptomkit check` on it.")


@app.command()
def check(study: Annotated[Path, typer.Argument(metavar="STUDY.toml")]) -> None:
    """Say what was understood of the data, and do everything short of fitting."""
    from symptomkit.data.draft.describe import describe
    from symptomkit.study import load_study

    loaded = load_study(study)
    panel = loaded.load_panel()
    print(f"{loaded.title}\n\n{describe(panel)}\n", flush=True)
    for line in loaded.check(panel):
        print(line)
    print(f"Analyses: {' and '.join(loaded.analyses) or 'none; add a [states] or a [consistency] section'}.")


@app.command()
def report(
    studies: Annotated[list[Path], typer.Argument(metavar="STUDY.toml...")],
    out: Out = Path("reports"),
    pdf: Pdf = False,
    notebooks: Annotated[
        list[Path] | None,
        typer.Option("--notebook", metavar="MINE.ipynb", help="Your own notebook, in place of the kit's."),
    ] = None,
    parameters: Annotated[
        list[tuple[str, str]] | None,
        typer.Option(
            "--parameter", "-p", metavar="NAME VALUE", help="A notebook's parameter: -p n_states 3."
        ),
    ] = None,
) -> None:
    """Render each study to DIR/<its name>/report.html."""
    values = {name: _typed(text) for name, text in parameters or ()}
    failed, complete = _render(studies, out, pdf=pdf, notebooks=notebooks or (), parameters=values)
    if len(studies) > max(1, len(failed)):
        from symptomkit.report.publish.folder import write_index

        print(f"Wrote {write_index(out, failed)}")
    if not complete:
        raise typer.Exit(1)


@app.command(context_settings={"ignore_unknown_options": True})
def lab(
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[STUDY.toml] [JUPYTER OPTIONS]")] = None,
) -> None:
    """Open JupyterLab on your own copy of the notebooks.

    Options after the study file, such as --port 8890 or --no-browser, go to JupyterLab.
    """
    from symptomkit.lab import open_lab

    options = list(arguments or [])
    open_lab(Path(options.pop(0)) if options and not options[0].startswith("-") else None, options)


def _render(studies: list[Path], out: Path, **options: Any) -> tuple[list[str], bool]:
    """The names of the studies that failed, and whether all that was asked for was written."""
    # jsonschema, under papermill, takes over a second to load this optional checker, which no notebook needs.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    from symptomkit.report.render import render_report

    failed, all_printed = [], True
    for study in studies:
        try:
            with _progress(study.name):
                written = render_report(study, out, **options)
        except (InputError, OSError, NotebookFailed) as error:
            failed.append(study.name)
            print(plain_message(error), file=sys.stderr)
            continue
        except KeyboardInterrupt:
            logging.disable()  # asyncio would list the tasks that were cut short
            print(f"Interrupted. An earlier report of {study.name} is unchanged.", file=sys.stderr)
            raise
        print(*(f"Wrote {path}" for path in (written.html, written.pdf) if path), sep="\n")
        if written.why_no_pdf:
            all_printed = False
            print(written.why_no_pdf, file=sys.stderr)
    return failed, all_printed and not failed


def _typed(text: str) -> object:
    """3, true and ["age", "sex"] as a number, a truth and a list. Anything else is text."""
    try:
        return json.loads(text)
    except ValueError:
        return text


@contextmanager
def _progress(name: str) -> Iterator[None]:
    """A bar on a terminal; in a log, a line for each step."""
    from tqdm import tqdm

    from symptomkit._util.parallel import watch

    told: set[str] = set()

    def tell(label: str, done: int, total: int) -> None:
        if not bar.disable:
            bar.n, bar.total = done, total
            bar.set_description_str(f"{name}: {label}")
        elif label not in told:
            told.add(label)
            print(f"{name}: {label}", flush=True)

    shape = "{desc} |{bar:20}| {elapsed}"
    with (
        tqdm(desc=f"{name}: Starting", total=1, bar_format=shape, leave=False, disable=None) as bar,
        watch(tell),
    ):
        yield


def main() -> None:
    gc.set_threshold(200_000)  # or collections take a fifth of the time to load the libraries
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # tidy up as after Ctrl-C
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(plain_message(error))
    finally:
        gc.freeze()  # nor need they be searched for garbage on the way out
