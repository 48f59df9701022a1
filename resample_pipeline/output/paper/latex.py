r"""The table as LaTeX to `\input`. It needs no package, and takes booktabs' rules where that is loaded."""

import re
import textwrap
import unicodedata
from itertools import groupby
from math import ceil

from resample_pipeline.errors import printable
from resample_pipeline.output.paper.table import Cell, Heading, Row, Table

MOST_LETTERS, MOST_LINES = 100, 34  # of one float: a larger table continues in the next
NAME_WIDTH, HEADING_WIDTH = 32, 14  # in letters, past which they wrap
SIZES = ((66, ""), (76, r"\small"), (84, r"\footnotesize"))  # how many letters fit across an article's page
RULES = "".join(rf"\providecommand{{\{rule}rule}}{{\hline}}" for rule in ("top", "mid", "bottom"))
# Letters that pdfLaTeX lacks are kept for the engines that know Unicode.
FOREIGN = r"\providecommand{\lettersor}[2]{\ifdefined\Umathchar#1\else#2\fi}"
GREEK = dict(
    zip(
        "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ",
        "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon varphi "  # noqa: SIM905
        "chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega".split(),
        strict=True,
    )
)
MATHS = GREEK | {"µ": "mu", "×": "times", "±": "pm", "≤": "leq", "≥": "geq", "≠": "neq", "·": "cdot"}
ESCAPES = {
    **{letter: f"\\{letter}" for letter in "&%$#_{}"},
    **{letter: f"${letter}$" for letter in "<>|"},
    **{letter: f"$\\{name}$" for letter, name in MATHS.items()},
    **{letter: rf"\texttt{{\char{ord(letter)}}}" for letter in '"`'},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "−": "$-$",
    "²": "$^2$",
    "³": "$^3$",
}
# What pdfLaTeX prints with no package.
NATIVE = re.compile("[ -~¡£§©®°¿À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ-ăĆ-ďĒ-ėĚ-ĥĨ-ĭİıĴ-ķĹ-ľŁ-ňŌ-ťŨ-űŴ-žȘ-ț–—‘’“”…€]")


def as_latex(table: Table) -> str:
    parts = [(block, page) for block in _blocks(table) for page in _pages(block)]
    floats = (_float(block, page, is_first=not place) for place, (block, page) in enumerate(parts))
    return "\\clearpage\n".join(floats)


def escaped(text: str) -> str:
    """Text that prints as it reads."""
    parts = []
    text = unicodedata.normalize("NFC", printable(text))
    for is_known, letters in groupby(text, lambda letter: letter in ESCAPES or bool(NATIVE.match(letter))):
        run = "".join(letters)
        parts.append(run.translate(str.maketrans(ESCAPES)) if is_known else rf"\lettersor{{{run}}}{{{_stand_in(run)}}}")
    # Two hyphens would be one dash, and a [ or * that starts a line would belong to the \\ before it.
    return re.sub(r"(?<=-)(?=-)|(?<=')(?=')|^(?=\s*[\[*])", "{}", "".join(parts))


def _stand_in(letters: str) -> str:
    """A letter without its accent, or else its code point."""
    bases = (unicodedata.normalize("NFD", letter)[0] for letter in letters)
    return "".join(base if base.isascii() and base.isalpha() else f"[U+{ord(base):04X}]" for base in bases)


def _pages(table: Table) -> list[list[Row | str]]:
    """A string is the title of a panel that starts there. An estimate stays with its standard error."""
    pages: list[list[Row | str]] = [[]]
    height = 0
    for panel in table.panels:
        for place, row in enumerate(panel.rows):
            if height >= MOST_LINES and row.name and panel is not table.panels[-1]:
                pages.append([])
                height = 0
            pages[-1] += [row] if place and pages[-1] else [panel.title, row]
            height += len(textwrap.wrap(row.name, NAME_WIDTH)) or 1
    return pages


def _blocks(table: Table) -> list[Table]:
    """The fewest sets of columns that each fit across a page."""
    names, *widths = _widths(table.headings, [row for panel in table.panels for row in panel.rows])
    most = max(1, (MOST_LETTERS - names) // max(widths))
    size = ceil(len(widths) / ceil(len(widths) / most))
    return [table.with_columns(slice(start, start + size)) for start in range(0, len(widths), size)]


def _widths(headings: list[Heading], rows: list[Row]) -> list[int]:
    """In letters: of the names, and then of each column with the space before it."""
    widths = [min(NAME_WIDTH, max(len(row.name) for row in rows))]
    for place, heading in enumerate(headings):
        longest = max(len(str(row.cells[place])) for row in rows)
        widths.append(2 + max(longest, min(HEADING_WIDTH, len(heading.name))))
    return widths


def _float(table: Table, lines: list[Row | str], *, is_first: bool) -> str:
    headings = table.headings
    rows = [line for line in lines if isinstance(line, Row)]
    body = [_row(line) if isinstance(line, Row) else _panel(line, len(headings) + 1) for line in lines]
    names = [_stacked(heading.name, HEADING_WIDTH, "c") for heading in headings]
    content = [
        rf"\caption{{{escaped(table.title)}{'' if is_first else ' (continued)'}}}",
        rf"\smallskip{_size(headings, rows)}",
        rf"\begin{{tabular}}{{l{'c' * len(headings)}}}",
        r"\toprule",
        _joined("", [heading.number for heading in headings]),
        *([_joined("", names)] if any(names) else []),
        *body,
        r"\bottomrule",
        r"\end{tabular}",
        rf"\par\smallskip\parbox{{0.9\linewidth}}{{\footnotesize {escaped(table.note)}}}",
    ]
    definitions = [RULES, FOREIGN] if any(r"\lettersor" in line for line in content) else [RULES]
    return "\n".join([r"\begin{table}[htbp]", *definitions, r"\centering", *content, "\\end{table}\n"])


def _size(headings: list[Heading], rows: list[Row]) -> str:
    """The largest type in which the table fits the page."""
    letters = sum(_widths(headings, rows))
    return next((size for most, size in SIZES if letters <= most), r"\scriptsize\setlength{\tabcolsep}{3pt}")


def _panel(title: str, span: int) -> str:
    return r"\midrule" + (f"\n\\multicolumn{{{span}}}{{l}}{{\\emph{{{title}}}}} \\\\" if title else "")


def _row(row: Row) -> str:
    return _joined(_stacked(row.name, NAME_WIDTH, "l"), list(map(_cell, row.cells)))


def _joined(name: str, cells: list[str]) -> str:
    return " & ".join([name, *cells]) + r" \\"


def _stacked(text: str, width: int, alignment: str) -> str:
    lines = list(map(escaped, textwrap.wrap(text, width)))
    if len(lines) < 2:
        return "".join(lines)
    return rf"\begin{{tabular}}[t]{{@{{}}{alignment}@{{}}}}" + r" \\ ".join(lines) + r"\end{tabular}"


def _cell(cell: Cell) -> str:
    """Numbers are mathematics, for the sake of their signs."""
    if not re.search(r"\d", cell.text):
        return cell.text
    text = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", cell.text)
    if "^" in text:
        text = f"{{{text}}}"
    return f"${text}^{{{cell.stars}}}$" if cell.stars else f"${text}$"
