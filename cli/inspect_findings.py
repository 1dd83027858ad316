"""The findings of inspect's report as lines of text."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Callable, Iterator

from rich.cells import cell_len, set_cell_size

from recordio.commands.inspect.changes import range_text
from recordio.commands.inspect.document import Document
from recordio.text import listed, plural, printable

from .inspect_phrases import bar, percent, quoted

_MAX_FINDINGS = 20
_BAR_WIDTH = 10
_MAX_LABEL_WIDTH = 36


def finding_lines(document: Document, width: int, style: Callable[..., str], show_codes: bool) -> Iterator[str]:
    findings, against = document["findings"], document["against"]
    if against:
        text = f"Compared with {against['path']}: {plural(against['records'], 'record')}."
        if against["unchecked"]:
            text += f" Taken for ids or times, and not checked for drift: {listed(against['unchecked'])}."
        yield from (style(line, dim=True) for line in textwrap.wrap(printable(text), width, break_on_hyphens=False))
    if not findings:
        scope = " in the sample" if document["sampled"] else ""
        yield style(f"Nothing{' else' * bool(document['ignored'])} looks wrong{scope}.", fg="green")
    for finding in _findings_to_show(findings):
        message = printable(finding["message"]) + f" [{finding['code']}]" * show_codes
        first, *rest = textwrap.wrap(message, width - 2, break_on_hyphens=False)
        yield f"{style('!', fg='yellow', bold=True)} {first}"
        yield from (f"  {line}" for line in rest)
        if "drift" in finding:
            yield from _distributions(finding["drift"]["bins"], width, style)
        if finding["command"]:
            yield style(f"  $ {printable(finding['command'])}", fg="cyan")
    if len(findings) > _MAX_FINDINGS:
        yield f"--json lists {plural(len(findings) - _MAX_FINDINGS, 'more finding')}."
    if ignored := document["ignored"]:
        codes = ", ".join(dict.fromkeys(finding["code"] for finding in ignored))
        text = f"Ignored {plural(len(ignored), 'finding')}: {codes}."
        yield from (style(line, dim=True) for line in textwrap.wrap(text, width))


def _findings_to_show(findings: list[Document]) -> list[Document]:
    """If there is no room for all, the kinds take turns, so that a common one hides no other."""
    seen: Counter[str] = Counter()
    turns = []
    for finding in findings:
        turns.append(seen[finding["code"]])
        seen[finding["code"]] += 1
    return [findings[at] for at in sorted(sorted(range(len(findings)), key=turns.__getitem__)[:_MAX_FINDINGS])]


def _distributions(bins: list[Document], width: int, style: Callable[..., str]) -> Iterator[str]:
    labels = [quoted(each["value"]) if "value" in each else range_text(each["min"], each["max"]) for each in bins]
    bar_width = _BAR_WIDTH if width >= 60 else _BAR_WIDTH // 3
    label_width = min(max(map(cell_len, labels)), _MAX_LABEL_WIDTH, width - 2 * bar_width - 18)
    most = max(each[side] for each in bins for side in ("old", "new"))
    yield style(f"    {'':{label_width}}   old {'':{bar_width}}   new", dim=True)
    for label, each in zip(labels, bins, strict=True):
        cells = (
            f"{percent(each[side]):>4} " + style(f"{bar(each[side] / most, bar_width):{bar_width}}", fg="cyan")
            for side in ("old", "new")
        )
        label = label if cell_len(label) <= label_width else set_cell_size(label, label_width - 1) + "…"
        yield "  ".join([f"    {set_cell_size(label, label_width)}", *cells])
