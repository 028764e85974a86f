"""A group of controls, and the message that stands beside the one at fault."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from html import escape
from typing import Any

import ipywidgets as w

from symptomkit.widgets.controls import Field, button

Actions = Mapping[str, Callable[[], None]]  # a button's label -> what it does


class Message(w.Box):
    """Text, with buttons for the ways forward. Empty, it takes no room."""

    def __init__(self) -> None:
        super().__init__()
        self.add_class("sk-message")
        self.text = ""
        self.actions: Actions = {}

    def say(self, text: str = "", actions: Actions | None = None, *, error: bool = True) -> None:
        self.text, self.actions = text, actions or {}
        marked = re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))
        page = f'<p class="{"sk-error" if error else "sk-notice"}">{marked}</p>'
        self.children = [w.HTML(page), *(button(*action) for action in self.actions.items())] if text else []


class Form(w.Box):
    def __init__(self, on_change: Callable[["Form", str, Any], None], name: str = "") -> None:
        super().__init__()
        self.add_class("sk-form")
        self.name, self._on_change = name, on_change
        self.fields: dict[str, Field] = {}
        self.rows: dict[str, w.Widget] = {}  # of the fields that are shown
        self.message = Message()
        self.places: dict[str, w.Box] = {}
        self._message_after: str | None = None
        self._needed: set[str] = set()  # keys that have been set or named: a control stays once it is there
        self._left_out: set[str] = set()
        self._every = False

    def show(self, fields: Sequence[Field], every: bool = False) -> None:
        """Those with a label or a value or, if `every`, all of them."""
        old, self._every = self.fields, every
        self.fields = {field.key: field for field in fields if field.key not in self._left_out}
        self.rows = {
            key: row for key, row in self.rows.items() if repr(old[key]) == repr(self.fields.get(key))
        }
        self._needed |= {field.key for field in fields if field.value is not None}
        self._lay_out()

    def leave_out(self, key: str) -> None:
        """From now on, since the key has a better control elsewhere."""
        self._left_out.add(key)
        self.show(list(self.fields.values()), self._every)

    def reveal(self, key: str) -> None:
        """Show this key's control, and mark it as one that a message names."""
        self._needed.add(key)
        self._lay_out()
        self.rows[key].add_class("sk-named")

    def go_to(self, key: str) -> None:
        control = self.rows[key].children[1]
        while isinstance(control, w.Box):  # which takes no focus itself
            control = control.children[0]
        control.focus()

    def say(self, key: str, text: str, actions: Actions | None = None, *, error: bool = True) -> None:
        self.message.say(text, actions, error=error)
        self._message_after = key
        self._lay_out()

    def clear_message(self) -> None:
        self.message.say()
        for row in self.rows.values():
            row.remove_class("sk-named")

    def _lay_out(self) -> None:
        shown = [f for f in self.fields.values() if f.label or self._every or f.key in self._needed]
        self.rows = {field.key: self.rows.get(field.key) or self._row(field) for field in shown}
        # A box draws afresh every child after one that changes, which would wipe text that is half typed.
        self.places = {key: self.places.get(key) or w.Box().add_class("sk-place") for key in self.rows}
        for key, row in self.rows.items():
            self.places[key].children = [row, self.message] if key == self._message_after else [row]
        places = list(self.places.values())
        self.children = places if self._message_after in self.rows else [*places, self.message]

    def _row(self, field: Field) -> w.Widget:
        def tell(value: Any) -> None:
            self.fields[field.key] = replace(field, value=value)
            self._on_change(self, field.key, value)

        row = labelled(field.label or field.key, field.build(tell), f"{field.key}: {field.help}")
        if not field.label:
            row.children += (w.HTML(escape(field.help)).add_class("sk-help"),)
        return row.add_class(f"sk-key-{field.key}")


def labelled(label: str, control: w.Widget, tip: str = "") -> w.Widget:
    above = w.HTML(f'<span title="{escape(tip)}">{escape(label)}</span>').add_class("sk-label")
    return w.VBox([above, control]).add_class("sk-field")
