"""The table as a web page, which a word processor can open, and as Markdown."""

import re
from html import escape

from resample_pipeline.errors import printable
from resample_pipeline.output.paper.table import Cell, Table

STYLE = """\
table { margin: 2em auto; border-collapse: collapse; font-family: "Times New Roman", serif; }
caption { padding: 0.4em; }
th, td { padding: 0.1em 0.8em; font-weight: normal; text-align: center; }
td { white-space: nowrap; }
thead, tbody, tfoot { border-top: 1px solid; }
thead th { vertical-align: top; }
tbody th, tfoot td { text-align: left; }
sup { line-height: 0; }
tfoot td { max-width: 28em; padding-top: 0.4em; font-size: smaller; white-space: normal; }"""
# What some dialect would read as markup, where it stands.
MARKDOWN = re.compile(
    r"""[\\`*|$~^@{}] | (?<![^\W_])_ | _(?![^\W_])  # an underscore within a word is plain
      | <(?![\ \d]) | &(?=\#?\w+;) | (?<=\])[(\[]       # a tag, an entity, a link
      | :(?=//) | (?<=www)\.                        # a bare address
    """,
    re.VERBOSE,
)


def as_html(table: Table) -> str:
    def text(words: str) -> str:
        return escape(printable(words))

    def cell(cell: Cell) -> str:
        return f"<td>{text(cell.text)}{f'<sup>{cell.stars}</sup>' if cell.stars else ''}</td>"

    span, title = len(table.headings) + 1, text(table.title)
    headings = ("<br>".join(filter(None, [heading.number, text(heading.name)])) for heading in table.headings)
    lines = [
        f'<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<title>{title}</title>',
        f"<style>\n{STYLE}\n</style>\n<table>\n<caption>{title}</caption>",
        "<thead><tr><td></td>" + "".join(f'<th scope="col">{heading}</th>' for heading in headings) + "</tr></thead>",
    ]
    for panel in table.panels:
        lines.append(f'<tbody>\n<tr><th colspan="{span}"><i>{panel.title}</i></th></tr>' if panel.title else "<tbody>")
        lines += [
            f'<tr><th scope="row">{text(row.name)}</th>{"".join(map(cell, row.cells))}</tr>' for row in panel.rows
        ]
        lines.append("</tbody>")
    lines.append(f'<tfoot><tr><td colspan="{span}">{text(table.note)}</td></tr></tfoot>\n</table>\n</html>\n')
    return "\n".join(lines)


def as_markdown(table: Table) -> str:
    def text(words: object) -> str:
        return MARKDOWN.sub(lambda match: "&lt;" if match[0] == "<" else f"\\{match[0]}", printable(str(words)))

    rows = [["", *map(text, table.headings)]]
    for panel in table.panels:
        rows += [[f"*{panel.title}*", *[""] * len(table.headings)]] if panel.title else []
        rows += [[text(row.name), *map(text, row.cells)] for row in panel.rows]
    first, *widths = (max(3, *map(len, cells)) for cells in zip(*rows, strict=True))
    rows.insert(1, [":".ljust(first, "-"), *(f":{'-' * (width - 2)}:" for width in widths)])
    lines = (" | ".join([name.ljust(first), *map(str.center, cells, widths)]) for name, *cells in rows)
    return "".join(f"| {line} |\n" for line in lines) + f"\n{text(table.note)}\n"
