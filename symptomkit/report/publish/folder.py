"""The folder of reports. A finished report replaces the same study's earlier one, and nothing else.

A small record in the folder says which study each report came from and the hash of each of its files.
A file without its hash there is the user's, whether they made it or edited ours.
"""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from typing import Any, NotRequired

from filelock import FileLock
from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from symptomkit.data.paths import relative
from symptomkit.errors import InputError
from symptomkit.report.publish.document import render
from symptomkit.study import Study

_RECORD = ".symptomkit.json"
_OUR_PAGE = b'<meta name="generator" content="symptomkit'


class _Entry(TypedDict):
    study: str  # the study file, from the folder of reports
    title: str
    files: list[str]
    hashes: NotRequired[dict[str, str]]  # 0.2.0 recorded none


@contextmanager
def staging(staged: Path) -> Iterator[Path]:
    """A new folder within that of the reports, and so on the same disk, in which to make one."""
    try:
        staged.mkdir(parents=True)
    except OSError as error:
        raise InputError(
            f"Cannot write to {staged.parent} ({error.strerror}). Choose another folder with --out."
        ) from None
    try:
        yield staged
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def publish(staged: Path, study: Study, out: Path) -> Path:
    """Move a finished report's files into its folder, all of them or none, and give that folder."""
    hashes = {path.name: _hash(path) for path in sorted(staged.iterdir())}
    source = Path(relative(study.path, out))
    with _record(out) as reports:
        try:
            name = _folder_name(study.path.stem, source, hashes, reports, out)
            stale = _untouched(out / name, reports.get(name, {})) - set(hashes)
            _swap(staged, out / name, list(hashes), stale)
        except OSError as error:
            raise InputError(
                f"Cannot write the report to {out} ({error.strerror}). Close any of its files that are open, "
                "or choose another folder with --out. An earlier report there is unchanged."
            ) from None
        for earlier in [other for other, report in reports.items() if Path(report["study"]) == source]:
            del reports[earlier]
        reports[name] = {"study": str(source), "title": study.title, "files": list(hashes), "hashes": hashes}
    return out / name


def write_index(out: Path, failed: Sequence[str] = ()) -> Path:
    """A page that links every report in the folder, and names the study files that have just failed."""
    index = out / "index.html"
    if index.exists() and _OUR_PAGE not in index.read_bytes():
        index = out / "symptomkit-index.html"
    with _record(out) as reports:
        present = {name: report for name, report in reports.items() if (out / name / "report.html").is_file()}
        index.write_text(render("index.html", reports=present, failed=failed), "utf-8")
    return index


@contextmanager
def _record(out: Path) -> Iterator[dict[str, _Entry]]:
    """Folder name -> its report, for one run at a time to read and change."""
    with FileLock(out / f"{_RECORD}.lock"):
        path, unfinished = out / _RECORD, out / f"{_RECORD}.new"
        try:
            reports = TypeAdapter(dict[str, _Entry]).validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError):  # then no file is known to be ours, and none is replaced
            reports = {}
        yield reports
        unfinished.write_text(json.dumps(reports, indent=1))
        unfinished.replace(path)


def _folder_name(stem: str, source: Path, files: Iterable[str], reports: dict[str, _Entry], out: Path) -> str:
    """The stem, or else stem-2, stem-3 ... to spare another study's report or a user's own files."""

    def is_free(name: str) -> bool:
        folder, ours = out / name, set()
        for other, report in reports.items():
            if folder.exists() and (out / other).exists() and folder.samefile(out / other):
                if Path(report["study"]) != source and (out / report["study"]).exists():
                    return False
                ours = _untouched(folder, report)
        return not any((folder / file).exists() for file in {*files} - ours)

    earlier = [name for name, report in reports.items() if Path(report["study"]) == source]
    names = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
    return next(filter(is_free, chain(earlier, names)))


def _untouched(folder: Path, report: Mapping[str, Any]) -> set[str]:
    """The report's files that are still as they were written."""
    hashes = report.get("hashes")
    present = [name for name in report.get("files", ()) if (folder / name).is_file()]
    return {name for name in present if hashes is None or hashes.get(name) == _hash(folder / name)}


def _hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _swap(staged: Path, folder: Path, files: list[str], stale: set[str]) -> None:
    folder.mkdir(exist_ok=True)
    earlier = staged / "earlier"
    earlier.mkdir()
    for path in folder.iterdir():
        if path.name in {*files, *stale}:
            shutil.copy2(path, earlier)
    try:
        for name in files:
            (staged / name).replace(folder / name)
        for path in earlier.iterdir():
            if path.name in stale:
                (folder / path.name).unlink()
    except BaseException:
        for name in {*files, *stale}:
            if (earlier / name).exists() and not (staged / name).exists():
                with suppress(OSError):  # the file that could not be changed
                    (earlier / name).replace(folder / name)
            elif name in files and not (staged / name).exists():
                (folder / name).unlink()
        raise
