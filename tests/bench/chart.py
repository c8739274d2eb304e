"""A bar chart as SVG, readable on a light page and on a dark one."""

from xml.sax.saxutils import escape

WIDTH, LABEL_WIDTH, BAR_WIDTH, ROW_HEIGHT = 760, 190, 390, 34


def bars(title, rows, highlight):
    """rows are (label, value, caption)."""
    height = ROW_HEIGHT * (len(rows) + 1) + 16
    scale = BAR_WIDTH / max(value for _, value, _ in rows)
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" '
             f'width="{WIDTH}" font-family="sans-serif" font-size="14" fill="#1f2328">',
             f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>',
             f'<text x="12" y="24" font-weight="bold">{escape(title)}</text>']
    for row, (label, value, caption) in enumerate(rows, 1):
        top, length = ROW_HEIGHT * row + 8, value * scale
        colour = "#0969da" if label == highlight else "#afb8c1"
        parts += [
            f'<text x="{LABEL_WIDTH - 8}" y="{top + 17}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="{LABEL_WIDTH}" y="{top}" width="{length:.1f}" height="24" fill="{colour}"/>',
            f'<text x="{LABEL_WIDTH + length + 8:.1f}" y="{top + 17}">{escape(caption)}</text>']
    return "\n".join([*parts, "</svg>\n"])
