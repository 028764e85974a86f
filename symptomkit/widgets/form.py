"""Controls, described as data. A control is built again only when its description changes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from html import escape
from typing import Any

import ipywidgets as w

Setter = Callable[[Any], None]


@dataclass(frozen=True)
class Field:
    """The control for one key of the study file. A value of None leaves the key unset."""

    key: str
    label: str
    value: Any

    def build(self, tell: Setter) -> w.Widget:
        raise NotImplementedError


@dataclass(frozen=True)
class Choice(Field):
    options: Sequence[tuple[str, Any]]

    def build(self, tell: Setter) -> w.Widget:
        options = list(self.options)
        if self.value not in [value for _, value in options]:  # written in the file by hand
            shown = self.value if isinstance(self.value, list) else [self.value]
            options.append((", ".join(map(str, shown)), self.value))
        values = [value for _, value in options]
        menu = w.Dropdown(
            options=[(text, i) for i, (text, _) in enumerate(options)], value=values.index(self.value)
        )
        return _observed(menu, lambda i: tell(values[i]))


@dataclass(frozen=True)
class Ticks(Field):
    options: Sequence[str]

    def build(self, tell: Setter) -> w.Widget:
        chosen = list(self.value or ())

        def tick(name: str) -> w.Widget:
            def change(ticked: bool) -> None:
                chosen.append(name) if ticked else chosen.remove(name)
                tell(list(chosen) or None)

            return _observed(checkbox(name, name in chosen), change)

        boxes = [tick(name) for name in dict.fromkeys([*self.options, *chosen])]
        return w.Box(boxes or [w.HTML("<i>none to choose from</i>")]).add_class("sk-ticks")


@dataclass(frozen=True)
class Switch(Field):
    """Its label stands beside the box."""

    def build(self, tell: Setter) -> w.Widget:
        return _observed(checkbox(self.label, self.value), tell)


@dataclass(frozen=True)
class Typed(Field):
    """A line of text, which `read` turns into the key's value."""

    read: Callable[[str], Any] = str
    hint: str = ""

    def build(self, tell: Setter) -> w.Widget:
        shown = self.value if isinstance(self.value, list) else [] if self.value is None else [self.value]
        box = w.Text("; ".join(map(str, shown)), placeholder=self.hint, continuous_update=False)
        return _observed(box, lambda text: tell(self.read(text.strip()) if text.strip() else None))


@dataclass(frozen=True)
class Names(Field):
    """A line of text for each of a list's values."""

    def build(self, tell: Setter) -> w.Widget:
        boxes = [w.Text(name, continuous_update=False) for name in self.value]
        for box in boxes:
            _observed(
                box,
                lambda _: tell([b.value.strip() or old for b, old in zip(boxes, self.value, strict=True)]),
            )
        return w.VBox(boxes)


@dataclass(frozen=True)
class Domains(Field):
    """Named lists of columns, with an empty one at the end for adding another."""

    options: Sequence[str]

    def build(self, tell: Setter) -> w.Widget:
        domains = self.value
        options = list(
            dict.fromkeys([*self.options, *(item for items in domains.values() for item in items)])
        )
        rows: list[tuple[w.Text, w.SelectMultiple]] = []
        holder = w.Box().add_class("sk-domains")

        def add(name: str, items: Sequence[str]) -> None:
            title = w.Text(name, placeholder="Another domain", continuous_update=False)
            columns = w.SelectMultiple(options=options, value=tuple(items), rows=8)
            rows.append((_observed(title, change), _observed(columns, change)))
            holder.children += (w.VBox([title, columns]),)

        def change(_: object) -> None:
            if rows[-1][1].value:
                add("", ())
            chosen: dict[str, list[str]] = {}
            for number, (title, columns) in enumerate(rows, 1):
                if columns.value:
                    chosen.setdefault(title.value.strip() or f"domain {number}", []).extend(columns.value)
            tell(chosen)

        for name, items in [*domains.items(), ("", ())]:
            add(name, items)
        return holder


class Form(w.Box):
    def __init__(self, on_change: Callable[[str, Any], None]) -> None:
        super().__init__()
        self.add_class("sk-form")
        self._on_change = on_change
        self._shown: dict[str, tuple[Field, w.Widget]] = {}

    def show(self, fields: Sequence[Field]) -> None:
        old = self._shown
        self._shown = {
            f.key: old[f.key] if f.key in old and old[f.key][0] == f else (f, self._row(f)) for f in fields
        }
        self.children = [row for _, row in self._shown.values()]

    def _row(self, field: Field) -> w.Widget:
        def tell(value: Any) -> None:
            self._shown[field.key] = replace(field, value=value), row
            self._on_change(field.key, value)

        row = labelled("" if isinstance(field, Switch) else field.label, field.build(tell))
        return row.add_class(f"sk-key-{field.key}")


def labelled(label: str, control: w.Widget) -> w.Widget:
    above = [w.HTML(escape(label)).add_class("sk-label")] if label else []
    return w.VBox([*above, control]).add_class("sk-field")


def number_or_text(text: str) -> int | float | str:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            pass
    return text


def several(text: str) -> list[int | float | str]:
    """Values parted by semicolons or, where there is none, by commas."""
    parts = text.split(";" if ";" in text else ",")
    return [number_or_text(part.strip()) for part in parts if part.strip()]


def checkbox(label: str, ticked: bool) -> w.Checkbox:
    # ipywidgets typesets a description as mathematics between dollar signs.
    return w.Checkbox(ticked, description=label.replace("$", r"\$"), indent=False)


def _observed(control: w.Widget, tell: Setter) -> w.Widget:
    control.observe(lambda change: tell(change["new"]), "value")
    return control
