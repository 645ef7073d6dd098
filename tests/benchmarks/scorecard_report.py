"""Turns the scorecard's results into the tables and the plot in the docs."""

import json
import re
import statistics

from tests.benchmarks.contest import DETECTORS
from tests.real.programs import ROOT
from vllm_watchdog.simulator.moving_faults import MOVING_FAULTS

RESULTS, PAGE, PLOT = (ROOT / "docs" / f"scorecard.{kind}" for kind in ("json", "md", "png"))
TITLES = {"simulator": "On the simulator", "real": "On real vLLM"}


def _table(rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]])


def _cell(case, detector):
    seconds = case["alarms"][detector]
    if case["fault"]:
        return "**missed**" if seconds is None else f"{seconds:.0f} s"
    return "quiet" if seconds is None else "**false alarm**"


def _alarms(cases, detector, fault):
    return [case["alarms"][detector] for case in cases.values() if case["fault"] == fault]


def _totals(cases):
    def share(detector, fault):
        alarms = _alarms(cases, detector, fault)
        return f"{sum(seconds is not None for seconds in alarms)} of {len(alarms)}"

    def median(detector):
        caught = [seconds for seconds in _alarms(cases, detector, True) if seconds is not None]
        return f"{statistics.median(caught):.0f} s" if caught else "-"

    return [
        ["**Faults caught**", *(share(d, True) for d in DETECTORS)],
        ["**False alarms**", *(share(d, False) for d in DETECTORS)],
        ["**Median time, of those caught**", *map(median, DETECTORS)],
    ]


def _plot(results):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 2.8), layout="constrained")
    for axes, (stage, cases) in zip(
        figure.subplots(1, len(results), sharey=True, squeeze=False)[0], results.items(), strict=True
    ):
        missed = [_alarms(cases, d, True).count(None) for d in DETECTORS]
        false = [sum(seconds is not None for seconds in _alarms(cases, d, False)) for d in DETECTORS]
        axes.barh(DETECTORS, missed, color="#c4212f", label="faults missed")
        bars = axes.barh(DETECTORS, false, left=missed, color="#e9bb4a", label="false alarms")
        axes.bar_label(bars, [f"{m} + {f}" for m, f in zip(missed, false, strict=True)], padding=4)
        axes.set(title=f"{TITLES[stage]}: {len(cases)} cases", xlim=(0, len(cases)), ylim=(len(DETECTORS) - 0.4, -0.6))
        axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper right")
    figure.savefig(PLOT, dpi=100)


def _shown(stage, cases):
    def is_telling(name, case):
        is_wrong = case["fault"] == (case["alarms"][DETECTORS[0]] is None)
        return is_wrong or (case["fault"] and name in MOVING_FAULTS)

    return {name: case for name, case in cases.items() if stage == "real" or is_telling(name, case)}


def publish():
    results = json.loads(RESULTS.read_text())
    text = "\n\n".join(
        f"## {TITLES[stage]}\n\n"
        + _table(
            [
                ["Case", *DETECTORS],
                *_totals(cases),
                *([name, *(_cell(case, d) for d in DETECTORS)] for name, case in _shown(stage, cases).items()),
            ]
        )
        for stage, cases in results.items()
    )
    _plot(results)
    PAGE.write_text(re.sub(r"(?s)(<!-- results -->\n).*", lambda found: f"{found[1]}\n{text}\n", PAGE.read_text()))
    return text
