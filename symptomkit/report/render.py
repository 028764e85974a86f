"""A study file in, a finished report out."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

from symptomkit._util.parallel import progress
from symptomkit.errors import InputError
from symptomkit.report.publish.kernel import running_kernel


@dataclass(frozen=True)
class Report:
    html: Path
    pdf: Path | None
    why_no_pdf: str = ""  # when one was asked for


def render_report(
    study_file: str | Path,
    out: str | Path = "reports",
    *,
    pdf: bool = False,
    notebooks: Sequence[str | Path] = (),
    parameters: Mapping[str, Any] | None = None,
) -> Report:
    """Write `out`/<the study file's stem>/report.html and its companions. A failure changes nothing there.

    `notebooks` are the user's own, and `parameters` are values for the notebooks' parameter cells.
    """
    own = [Path(notebooks)] if isinstance(notebooks, str | Path) else [*map(Path, notebooks)]
    # Not mkdtemp: on Windows its owner-only permissions would stay on the files after they are moved.
    staged, why_no_pdf = Path(out, f".unfinished-{uuid4().hex[:8]}"), ""
    with ExitStack() as stack:
        with running_kernel(Path(study_file), staged, own[0].parent if own else None) as kernel:
            # These take as long to load as the kernel takes to start.
            from symptomkit.report.publish import document, folder
            from symptomkit.report.publish.notebooks import run_notebooks
            from symptomkit.report.publish.pdf import print_pdf
            from symptomkit.report.publish.workbook import write_workbook
            from symptomkit.study import load_study

            if not (study := load_study(study_file)).analyses:
                raise InputError(
                    f"{study.path.name} asks for no analysis. Add a [states] or a [consistency] section."
                )
            stack.enter_context(folder.staging(staged))
            try:
                parts = document.assemble(run_notebooks(kernel, study, staged, own, parameters or {}))
            except InputError as error:
                raise InputError(f"{study.path.name}: {error}") from None
        (staged / "report.html").write_text(document.to_html(parts, study), "utf-8")
        write_workbook(parts.tables, study.title, staged / "tables.xlsx")
        if pdf:
            progress("Printing the PDF", 0, 1)
            try:
                print_pdf(staged / "report.html", staged / "report.pdf")
            except InputError as error:
                why_no_pdf = str(error)
        home = folder.publish(staged, study, Path(out))
    return Report(home / "report.html", home / "report.pdf" if pdf and not why_no_pdf else None, why_no_pdf)
