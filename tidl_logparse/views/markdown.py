"""A page as a comment for a pull request."""

from collections.abc import Iterable, Sequence

from tidl_logparse.views.page import Block, Grid, Line, Page
from tidl_logparse.wording import as_markdown


def markdown(page: Page) -> str:
    parts = [f"### {as_markdown(page.headline.text)}"]
    for section in page.sections:
        blocks = [_block(block) for block in section.blocks]
        if section.label and isinstance(section.blocks[0], Line):
            blocks[0] = f"**{section.label}:** {blocks[0]}"
        elif section.label:
            blocks.insert(0, f"**{section.label}**")
        parts += blocks
    return "\n\n".join(parts)


def _block(block: Block) -> str:
    if not isinstance(block, Grid):
        return as_markdown(block.start if isinstance(block, Line) else block.text)

    def row(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    rows: list[Sequence[str]] = [block.header or [""] * len(block.layout), *block.rows[: block.most]]
    header, *body = (row(map(as_markdown, cells)) for cells in rows)
    table = "\n".join([header, row("---:" if kind == "r" else "---" for kind in block.layout), *body])
    return table + f"\n\n… and {len(block.rows) - len(body):,} more; {block.hint}" * (len(block.rows) > len(body))
