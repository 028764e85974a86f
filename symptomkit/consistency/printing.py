"""How results print, as text and in a notebook."""

from html import escape

import pandas as pd


class Printed:
    """A result that shows as a heading, a table and its notices."""

    notices: tuple[str, ...]

    def _summary(self) -> tuple[str, pd.DataFrame]:
        raise NotImplementedError

    def __repr__(self) -> str:
        heading, table = self._summary()
        return "\n".join([heading, table.round(2).to_string(max_rows=40), *self.notices])

    def _repr_html_(self) -> str:
        heading, table = self._summary()
        notices = "".join(f"<p>{escape(notice)}</p>" for notice in self.notices)
        page = f"<p><b>{escape(heading)}</b></p>{table.round(2).to_html(max_rows=40)}{notices}"
        return f'<div class="tex2jax_ignore mathjax_ignore">{page}</div>'
