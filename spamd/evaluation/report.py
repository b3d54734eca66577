"""A trial as one HTML page, with no script and nothing to fetch. It holds figures only, and no text of any message."""

from collections.abc import Mapping, Sequence
from html import escape
from itertools import pairwise

import numpy as np

from spamd.bayes.lesson import LABELS
from spamd.config.policy import Policy
from spamd.evaluation.figures import Results, Scores, confusion, headline

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 640, 300, 56, 20, 12, 44
LEAST_RATE = 0.01  # percent: where the logarithmic axes begin
SCORE_RANGE, SCORE_STEP = 40, 1
LEARNING_STEPS = 20

_STYLE = """
:root { color-scheme: light dark; --ham: #2b7bba; --spam: #d9622b; }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 44rem; margin: 2rem auto; padding: 0 1rem; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
td, th { padding: .3rem .5rem; border-bottom: 1px solid #8884; text-align: right; }
tr > :first-child { text-align: left; }
svg { width: 100%; font-size: 13px; } text { fill: currentColor; }
line { stroke: #8884; } line.mark { stroke: currentColor; stroke-dasharray: 4; }
polyline { fill: none; stroke: currentColor; stroke-width: 2; stroke-linejoin: round; }
.ham { color: var(--ham); } .spam { color: var(--spam); }
"""


class _Axis:
    """It spans its ticks, and what lies outside them is drawn at the edge."""

    def __init__(self, title: str, ticks: Sequence[float], logarithmic: bool = False) -> None:
        self.title, self.ticks, self._logarithmic = title, np.array(ticks, float), logarithmic

    def place(self, values: Scores, start: int, end: int) -> list[float]:
        values = np.append(np.clip(values, self.ticks[0], self.ticks[-1]), self.ticks[[0, -1]])
        values = np.log(values) if self._logarithmic else values
        places: list[float] = np.interp(values[:-2], values[-2:], (start, end)).round(1).tolist()
        return places


def _rates(title: str) -> _Axis:
    return _Axis(title, np.geomspace(LEAST_RATE, 100, 5).tolist(), logarithmic=True)


def _chart(x: _Axis, y: _Axis, lines: Mapping[str, tuple[Scores, Scores]], marks: Sequence[float] = ()) -> str:
    right, floor = WIDTH - RIGHT, HEIGHT - BOTTOM
    shapes = []
    for tick, at in zip(x.ticks, x.place(x.ticks, LEFT, right), strict=True):
        shapes.append(f'<line x1="{at}" x2="{at}" y1="{TOP}" y2="{floor}"/>')
        shapes.append(f'<text x="{at}" y="{floor + 16}" text-anchor="middle">{tick:,g}</text>')
    for tick, at in zip(y.ticks, y.place(y.ticks, floor, TOP), strict=True):
        shapes.append(f'<line x1="{LEFT}" x2="{right}" y1="{at}" y2="{at}"/>')
        shapes.append(f'<text x="{LEFT - 6}" y="{at + 4}" text-anchor="end">{tick:,g}</text>')
    for at in x.place(np.array(marks, float), LEFT, right):
        shapes.append(f'<line class="mark" x1="{at}" x2="{at}" y1="{TOP}" y2="{floor}"/>')
    for name, (xs, ys) in lines.items():
        points = dict.fromkeys(zip(x.place(xs, LEFT, right), y.place(ys, floor, TOP), strict=True))
        shapes.append(f'<polyline class="{name}" points="{" ".join(f"{a},{b}" for a, b in points)}"/>')
    shapes.append(f'<text x="{(LEFT + right) / 2}" y="{HEIGHT - 6}" text-anchor="middle">{x.title}</text>')
    shapes.append(f'<text transform="translate(12 {floor / 2}) rotate(-90)" text-anchor="middle">{y.title}</text>')
    return f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{y.title} by {x.title}">{"".join(shapes)}</svg>'


def _roc(results: Results) -> str:
    lost = np.geomspace(LEAST_RATE, 100, 200)
    missed = np.array([results.spam_missed(rate) for rate in lost])
    return _chart(_rates("ham lost, %"), _rates("spam missed, %"), {"spam": (lost, missed)})


def _histogram(results: Results, policy: Policy) -> str:
    edges = np.arange(-SCORE_RANGE, SCORE_RANGE + SCORE_STEP, SCORE_STEP, dtype=float)
    lines = {}
    for label in LABELS:
        scores = results.scores(label).clip(-SCORE_RANGE, SCORE_RANGE)
        lines[label] = edges.repeat(2)[1:-1], (100 * np.histogram(scores, edges)[0] / len(scores)).repeat(2)
    marks = policy.unsure_score, policy.spam_score, policy.reject_score
    return _chart(_Axis("score", edges[::10].tolist()), _rates("share of the class, %"), dict(lines.items()), marks)


def _learning(results: Results) -> str:
    edges = np.unique(np.linspace(0, len(results), LEARNING_STEPS + 1).astype(int)).tolist()
    parts = [(end, results[start:end]) for start, end in pairwise(edges)]
    lost = [(end, part.rate("ham", "spam")) for end, part in parts if len(part.only("ham"))]
    missed = [(end, 100 - part.rate("spam", "spam")) for end, part in parts if len(part.only("spam"))]
    lines = {
        label: (np.array(points)[:, 0], np.array(points)[:, 1]) for label, points in (("ham", lost), ("spam", missed))
    }
    return _chart(_Axis("messages seen", np.linspace(0, len(results), 5).round().tolist()), _rates("errors, %"), lines)


def _table(rows: Sequence[Sequence[str]]) -> str:
    cells = (f"<th>{name}</th>" + "".join(f"<td>{cell}</td>" for cell in rest) for name, *rest in rows)
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in cells)}</table>"


def page(results: Results, policy: Policy, description: str) -> str:
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>spamd evaluation</title><style>{_STYLE}</style>
<h1>spamd evaluation</h1>
<p>{escape(description)}. Each message was scored before it was learned, from an empty model.</p>
{_table(list(headline(results).items()))}
<h2>Verdicts</h2>
<p>After the first tenth of the mail, and once the model was ready.</p>
{_table(confusion(results.settled(), policy.reject_score))}
<h2>ROC curve</h2>
<p>What each threshold would lose and miss. Lower is better; rates under {LEAST_RATE}% lie on the edge.</p>
{_roc(results)}
<h2>Score histogram</h2>
<p>The scores of <b class="ham">ham</b> and <b class="spam">spam</b>.
The dashed lines are the thresholds for unsure, spam and reject.</p>
{_histogram(results, policy)}
<h2>Learning curve</h2>
<p><b class="ham">Ham marked spam</b> and <b class="spam">spam not marked</b>, in each twentieth of the mail.</p>
{_learning(results)}
</html>
"""
