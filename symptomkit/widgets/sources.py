"""The controls that open a study: an example, a path or an upload."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import ipywidgets as w

from symptomkit.examples import write_examples
from symptomkit.lab import MOST_UPLOAD_MB, current_study
from symptomkit.study import ANALYSES, read_keys
from symptomkit.widgets.draft import unused
from symptomkit.widgets.form import labelled

Locate = Callable[[], Path]  # run off the main thread, since it may have files to write
_EXAMPLES = {"states": "Example trial (simulated)", "consistency": "Example diaries (simulated)"}


def sources(on_choice: Callable[[Locate], None]) -> w.Widget:
    studies: dict[str, Locate] = {title: lambda name=name: example(name) for name, title in _EXAMPLES.items()}  # type: ignore[misc]
    studies |= {
        path.name: path.expanduser for path in sorted(Path().glob("*.toml")) if path.stem != "pyproject"
    }
    menu = w.Dropdown(options=["Choose…", *studies])
    path = w.Text(placeholder="study.toml or data.csv, then Enter", continuous_update=False)
    upload = w.FileUpload(description="Upload", multiple=True)

    def when_set(control: w.Widget, empty: Any, locate: Callable[[Any], Path]) -> None:
        def changed(change: Mapping[str, Any]) -> None:
            if change["new"] != empty:
                control.value = empty  # so that the same choice can be made again
                on_choice(lambda: locate(change["new"]))

        control.observe(changed, "value")

    when_set(menu, "Choose…", lambda title: studies[title]())
    when_set(path, "", lambda text: Path(text.strip().strip("\"'")).expanduser())
    when_set(upload, (), store_uploads)
    warning = w.HTML("<b>Never upload patient data to a public Binder.</b>").add_class("sk-warning")
    return w.Box(
        [
            labelled("Open a study", menu).add_class("sk-key-study"),
            labelled("or give a path", path).add_class("sk-key-path"),
            labelled(f"or upload a data file, up to {MOST_UPLOAD_MB} MB", w.VBox([upload, warning])),
        ]
    ).add_class("sk-form")


def example(analysis: str) -> Path:
    return dict(zip(_EXAMPLES, write_examples(), strict=True))[analysis]


def usual_study(analysis: str | None) -> Path:
    """The folder's current study, unless it is for the other analysis alone; or else the example."""
    if path := current_study():
        present = set(read_keys(path)) & set(ANALYSES)
        if not analysis or not present or analysis in present:
            return path
    return example(analysis or "states")


def store_uploads(files: Sequence[Mapping[str, Any]]) -> Path:
    """Keep uploads in a folder of their own, and give the study file among them, or else the largest."""
    folder = Path("uploads")
    names = [Path(file["name"]).name for file in files]
    if any((folder / name).exists() for name in names):
        folder = unused(folder)
    folder.mkdir(exist_ok=True)
    for name, file in zip(names, files, strict=True):
        (folder / name).write_bytes(file["content"])
    return max(
        (folder / name for name in names), key=lambda path: (path.suffix == ".toml", path.stat().st_size)
    )
