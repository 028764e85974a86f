"""The two simulated example studies."""

from pathlib import Path

import tomlkit

from symptomkit.consistency.simulate import example_diary
from symptomkit.states.example import example_trial

_SEED = 1
_HEADER = "# An example study. Its data are simulated: no real patient is in them.\n\n"
_NOTE = "An example on simulated data. No real patient is in it."


def write_examples(folder: str | Path = "examples") -> list[Path]:
    """Write trial.toml, diary.toml and their data, and give the study files. A file that exists is kept."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    studies = {folder / "trial.toml": example_trial, folder / "diary.toml": example_diary}
    for study, simulate in studies.items():
        tables, keys = simulate(_SEED)
        texts = {
            folder / name: table.to_csv(index=False, lineterminator="\n") for name, table in tables.items()
        }
        texts[study] = _HEADER + tomlkit.dumps(keys | {"report": {"note": _NOTE}})
        for path, text in texts.items():
            if not path.exists():
                path.write_text(text, "utf-8")
    return list(studies)
