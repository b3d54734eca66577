"""From the stored counts to the figures that the page shows."""

from typing import Any

import numpy as np

from spamd.store import history
from spamd.store.history import BY_ACTION, BY_SCORE, BY_SECONDS, BY_VERDICT, SECONDS_EDGES, Chart, Span, Tally

QUANTILES = {"p50": 0.5, "p99": 0.99}


def figures(chart: Chart, span: Span) -> dict[str, Any]:
    total = chart.tallies.sum(axis=0)
    names = (*history.VERDICTS, *history.ACTIONS, *history.CORRECTIONS)
    columns = np.hstack([chart.tallies[:, BY_VERDICT], chart.tallies[:, BY_ACTION], chart.corrections])
    times = np.vstack([chart.tallies[:, BY_SECONDS], total[BY_SECONDS]])  # each step, then all of them
    seconds = {name: quantiles(times, share) for name, share in QUANTILES.items()}
    return {
        "step": span.step,
        "starts": chart.starts,
        "totals": {"messages": int(total[BY_VERDICT].sum())}
        | dict(zip(names, columns.sum(axis=0).tolist(), strict=True))
        | {name: values[-1] for name, values in seconds.items()},
        "series": dict(zip(names, columns.T.tolist(), strict=True))
        | {name: values[:-1] for name, values in seconds.items()},
        "scores": {"edges": history.SCORE_EDGES.tolist(), "counts": total[BY_SCORE].tolist()},
    }


def quantiles(rows: Tally, share: float) -> list[float | None]:
    """For each row of counts by bin of time, the seconds within which that share fell; None for an empty row."""
    below = rows.cumsum(axis=1)
    wanted = below[:, -1] * share
    bins = (below >= wanted[:, None]).argmax(axis=1)
    each = np.arange(len(rows))
    into_bin = 1 - (below[each, bins] - wanted) / np.maximum(rows[each, bins], 1)
    seconds = np.interp(bins + into_bin, range(len(SECONDS_EDGES) + 1), (0, *SECONDS_EDGES))
    return [value if count else None for value, count in zip(seconds.round(6).tolist(), wanted.tolist(), strict=True)]
