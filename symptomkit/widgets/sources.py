"""The controls that open a study: an example, a path or an upload."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import ipywidgets as w

from symptomkit._util.options import as_list
from symptomkit.data.paths import relative, with_paths
from symptomkit.data.read.files import read_table
from symptomkit.errors import InputError
from symptomkit.examples import write_examples
from symptomkit.lab import MOST_UPLOAD_MB, current_study
from symptomkit.study import ANALYSES, read_keys
from symptomkit.widgets.controls import observed
from symptomkit.widgets.draft import TOP, Draft, unused
from symptomkit.widgets.form import labelled
from symptomkit.widgets.guessing import guessed

# From the draft that is open to the next. It runs off the main thread, since it has files to read.
Opener = Callable[[Draft], Draft]
Uploads = Sequence[Mapping[str, Any]]
_EXAMPLES = {"states": "Example trial", "consistency": "Example diaries"}


class Sources(w.Box):
    def __init__(self, on_choice: Callable[[Opener], None]) -> None:
        self._menu = w.Dropdown()
        self.list_studies()
        path = w.Text(placeholder="study.toml or data.csv, then Enter", continuous_update=False)
        upload, covariates = (
            w.FileUpload(description=text, multiple=True) for text in ("Data", "Covariates")
        )

        def when_set(control: w.Widget, empty: Any, opener: Callable[[Any, Draft], Draft]) -> w.Widget:
            def chosen(value: Any) -> None:
                if value and value != empty:
                    control.value = empty  # so that the same choice can be made again
                    on_choice(partial(opener, value))

            return observed(control, chosen)

        when_set(self._menu, "Choose…", lambda title, now: opened([self._studies[title]()], now))
        when_set(path, "", lambda text, now: opened([Path(text.strip().strip("\"'")).expanduser()], now))
        when_set(upload, (), lambda files, now: opened(store_uploads(files), now))
        when_set(covariates, (), lambda files, now: with_covariates(now, store_uploads(files)))
        warning = w.HTML("<b>Never upload patient data to a public Binder.</b>").add_class("sk-warning")
        uploads = labelled(f"or upload, up to {MOST_UPLOAD_MB} MB", w.HBox([upload, covariates, warning]))
        menu, typed = labelled("Open a study", self._menu), labelled("or give a path", path)
        super().__init__([menu.add_class("sk-key-study"), typed.add_class("sk-key-path"), uploads])
        self.add_class("sk-form").add_class("sk-sources")

    def list_studies(self) -> None:
        self._studies: dict[str, Callable[[], Path]] = {
            **{f"{title} (simulated)": partial(example, name) for name, title in _EXAMPLES.items()},
            **{f"{title}, a fresh copy": partial(example, name, True) for name, title in _EXAMPLES.items()},
            **{p.name: p.expanduser for p in sorted(Path().glob("*.toml")) if p.stem != "pyproject"},
        }
        self._menu.options = ("Choose…", *self._studies)
        self._menu.value = "Choose…"


def example(analysis: str, fresh: bool = False) -> Path:
    """A fresh copy goes in a new folder, and leaves the edited one as it is."""
    folder = unused(Path("examples")) if fresh else Path("examples")
    return dict(zip(_EXAMPLES, write_examples(folder), strict=True))[analysis]


def usual_study(analysis: str | None) -> Path | None:
    """The folder's current study, unless it is for the other analysis alone."""
    path, present = current_study(), set()
    with suppress(InputError):  # which opening it will show
        present = set(read_keys(path)) & set(ANALYSES) if path else set()
    return path if not analysis or not present or analysis in present else None


def opened(paths: Sequence[Path], now: Draft) -> Draft:
    """The study file among `paths`; or `now`, if they are new versions of its data; or else a guess."""
    main, *others = sorted(paths, key=lambda path: (path.suffix.lower() != ".toml", -_size(path)))
    if main.suffix.lower() == ".toml":
        return Draft.read(main)
    if now.files and _same_columns(main, now.files[0]):
        draft = with_covariates(now, others)
        if main.name == now.files[0].name:
            return draft.with_keys("data", {"file": relative(main, now.path.parent)})
        # Under another name they may be another study's, which must not take this one's file or title.
        draft = draft.edited("data", "file", relative(main, now.path.parent)).with_keys(
            TOP, {"title": main.stem}
        )
        data = with_paths(draft.section("data"), lambda name: relative(draft.path.parent / name, Path()))
        return Draft(unused(Path(f"{main.stem}.toml")), draft.keys | {"data": data})
    if any(main.name == file.name for file in now.files[1:]):
        return with_covariates(now, paths)
    return guessed(main, others)


def with_covariates(draft: Draft, paths: Sequence[Path]) -> Draft:
    """Each file takes the place of the study's file of that name, or is added to `patients`."""
    data = draft.section("data")
    patients = {Path(name).name: name for name in as_list(data.get("patients"))}
    changes: dict[str, Any] = {}
    for path in paths:
        if path.name == Path(data.get("dictionary", "")).name:
            changes["dictionary"] = relative(path, draft.path.parent)
        else:
            patients[path.name] = relative(path, draft.path.parent)
            changes["patients"] = list(patients.values())
    return draft.with_keys("data", changes)


def store_uploads(files: Uploads) -> list[Path]:
    """Keep uploads in a folder of their own, where none replaces an earlier one."""
    folder = Path("uploads")
    names = [Path(file["name"]).name for file in files]
    if any((folder / name).exists() for name in names):
        folder = unused(folder)
    folder.mkdir(exist_ok=True)
    for name, file in zip(names, files, strict=True):
        (folder / name).write_bytes(file["content"])
    return [folder / name for name in names]


def file_columns(path: Path) -> list[str]:
    """A data file's headers, if it can be read at all."""
    try:
        return list(read_table(path).frame.columns)
    except (InputError, OSError):
        return []


def _same_columns(one: Path, other: Path) -> bool:
    mine, theirs = set(file_columns(one)), set(file_columns(other))
    return len(mine & theirs) > len(mine | theirs) / 2


def _size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0
