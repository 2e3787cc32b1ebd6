"""Draws speed-ups as an SVG bar chart."""

import math

ROW, LEFT, OCTAVE = 20, 130, 130


def bars(ratios: dict[str, float]) -> str:
    """One bar for each kernel, on a logarithmic scale that starts at a half."""

    def x(ratio: float) -> float:
        return round(LEFT + OCTAVE * (math.log2(max(ratio, 0.5)) + 1), 1)

    height = ROW * (len(ratios) + 3)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{height}" font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LEFT}" y="16" font-weight="bold">Speed against the faster of Intel OpenCL and PoCL</text>',
    ]
    for tick in (0.5, 1, 2, 4, 8):
        colour = "#444" if tick == 1 else "#ddd"
        parts.append(f'<path d="M{x(tick)} {ROW + 6}V{height - ROW - 6}" stroke="{colour}"/>')
        parts.append(f'<text x="{x(tick)}" y="{height - 10}" text-anchor="middle">{tick}×</text>')
    for row, (name, ratio) in enumerate(sorted(ratios.items(), key=lambda item: -item[1])):
        top, (start, end) = ROW * (row + 1) + 12, sorted((x(1), x(ratio)))
        colour = "#2a7ab0" if ratio >= 1 else "#c8602c"
        parts.append(f'<text x="{LEFT - 8}" y="{top + 11}" text-anchor="end">{name}</text>')
        parts.append(f'<rect x="{start}" y="{top}" width="{end - start:.1f}" height="14" fill="{colour}"/>')
        parts.append(f'<text x="{end + 5:.1f}" y="{top + 11}">{ratio:.2f}</text>')
    return "\n".join([*parts, "</svg>\n"])
