"""Prints figures, and draws the ratios among them."""

from html import escape

RATIOS = []


def heading(text, *sides):
    print(f"\n{text:46}" + "".join(f"{side:>11}" for side in (*sides, "Goal") if sides))


def figure(label, value, unit, goal=""):
    print(f"  {label:44}{_number(value):>11} {unit}" + (f"  (goal: {goal})" if goal else ""))


def compare(label, ours, theirs, goal=None, less_is_better=True):
    ratio = theirs / ours if less_is_better else ours / theirs
    print(f"  {label:44}{_number(ours):>11}{_number(theirs):>11}{ratio:10.1f}x" + (f"{goal:10}x" if goal else ""))
    if goal:
        RATIOS.append((label, ratio, goal))


def chart():
    """As SVG, with a mark at each goal."""
    left, width, row = 330, 380, 28
    scale, height = width / max(max(ratio, goal) for _, ratio, goal in RATIOS), row * len(RATIOS) + 56
    parts = ['<text x="12" y="24" font-weight="600">Times as fast as the fastest peer. The mark is the goal.</text>']
    for index, (label, ratio, goal) in enumerate(RATIOS):
        y = 42 + row * index
        parts += [
            f'<text x="{left - 10}" y="{y + 14}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="{left}" y="{y}" width="{ratio * scale:.0f}" height="19" rx="2" fill="#2a7f8e"/>',
            f'<rect x="{left + goal * scale:.0f}" y="{y - 2}" width="2" height="23" fill="#d9822b"/>',
            f'<text x="{left + max(ratio, goal) * scale + 8:.0f}" y="{y + 14}">{ratio:.1f}</text>',
        ]
    frame = f'width="{left + width + 60}" height="{height}" font-family="sans-serif" font-size="13" fill="#1f2328"'
    background = '<rect width="100%" height="100%" rx="6" fill="#fff"/>'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', background, *parts, "</svg>\n"])


def _number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"
