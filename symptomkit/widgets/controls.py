"""The kinds of control, described as data. One is built again only when its description changes."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import ipywidgets as w

from symptomkit._util.options import as_list
from symptomkit.widgets.values import Key

Setter = Callable[[Any], None]
_MOST_TICKS = 60  # an export may have hundreds of columns, and each box takes the browser time


@dataclass(frozen=True)
class Field:
    """The control for one key. A value of None leaves the key unset."""

    key: str
    value: Any
    _: KW_ONLY
    label: str = ""  # a key that has none is shown only on request, or when it is set or a message names it
    help: str = ""

    def build(self, tell: Setter) -> w.Widget:
        raise NotImplementedError


@dataclass(frozen=True)
class Choice(Field):
    options: Sequence[tuple[str, Any]]

    def build(self, tell: Setter) -> w.Widget:
        # By repr, since False equals 0. A value from the file is kept even if it is not on offer.
        own = ", ".join(map(str, as_list(self.value))), self.value
        offered = {repr(value): (text, value) for text, value in self.options}
        offered.setdefault(repr(self.value), own)
        menu = w.Dropdown(
            options=[(text, name) for name, (text, _) in offered.items()], value=repr(self.value)
        )
        return observed(menu, lambda name: tell(offered[name][1]))


@dataclass(frozen=True)
class Ticks(Field):
    options: Sequence[str]

    def build(self, tell: Setter) -> w.Widget:
        chosen = [str(name) for name in as_list(self.value)]
        if len(self.options) > _MOST_TICKS:
            tags = w.TagsInput(value=chosen, allowed_tags=[*self.options, *chosen], allow_duplicates=False)
            return observed(tags, lambda names: tell(names or None))
        boxes = {name: checkbox(name, name in chosen) for name in [*self.options, *chosen]}
        order = dict.fromkeys([*chosen, *boxes])  # so that unticking and reticking changes nothing
        for box in boxes.values():
            observed(box, lambda _: tell([name for name in order if boxes[name].value] or None))
        return w.Box([*boxes.values()] or [w.HTML("<i>none to choose from</i>")]).add_class("sk-ticks")


@dataclass(frozen=True)
class Typed(Field):
    """A line of text, read by the key's type if `typed` is given."""

    typed: Key | None = None
    hint: str = ""

    def build(self, tell: Setter) -> w.Widget:
        read, write = (self.typed.read, self.typed.write) if self.typed else (str, lambda text: text or "")
        box = w.Text(write(self.value), placeholder=self.hint, continuous_update=False)
        return observed(box, lambda text: tell(read(text.strip()) if text.strip() else None))


@dataclass(frozen=True)
class Lines(Field):
    def build(self, tell: Setter) -> w.Widget:
        return observed(w.Textarea(self.value or "", rows=6, continuous_update=False), tell)


@dataclass(frozen=True)
class Names(Field):
    """A line of text for each of a list's values. One that is emptied goes back to its default."""

    defaults: Sequence[str]

    def build(self, tell: Setter) -> w.Widget:
        boxes = [w.Text(name, continuous_update=False) for name in self.value]

        def change(_: str) -> None:
            tell([box.value.strip() or name for box, name in zip(boxes, self.defaults, strict=True)])

        return w.VBox([observed(box, change) for box in boxes])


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
            columns = w.SelectMultiple(options=options, value=tuple(items), rows=6)
            rows.append((observed(title, change), observed(columns, change)))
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


def checkbox(label: str, ticked: bool) -> w.Checkbox:
    # ipywidgets typesets a description as mathematics between dollar signs.
    return w.Checkbox(ticked, description=label.replace("$", r"\$"), indent=False)


def button(label: str, press: Callable[[], None]) -> w.Button:
    made = w.Button(description=label)
    made.on_click(lambda _: press())
    return made


def observed(control: w.Widget, tell: Setter) -> w.Widget:
    control.observe(lambda change: tell(change["new"]), "value")
    return control
