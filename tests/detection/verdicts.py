"""Every change of verdict in each scenario and recording, kept so that a change to detection shows in its diff.

python -m tests.detection.verdicts rewrites the file.
"""

import json
import logging
from itertools import groupby
from pathlib import Path

from tests.detection.test_recordings import EXPECTED, replay
from tests.rig import Rig
from tests.virtual_time import run_virtually
from vllm_watchdog.simulator import SCENARIOS

FILE = Path(__file__).parents[1] / "data/verdicts.json"
NAMES = [f"scenario {name}" for name in SCENARIOS] + [f"recording {name}" for name in EXPECTED]


async def _play(scenario):
    async with Rig(scenario.simulator(), target=scenario.target) as rig:
        await rig.pass_(scenario.settle)
        scenario.begin(rig.sim)
        await rig.pass_(150)
        scenario.end(rig.sim)
        await rig.pass_(60)
        return rig.seen


def changes(name):
    kind, key = name.split()
    if kind == "scenario":
        seen = run_virtually(_play(SCENARIOS[key]))
    else:
        seen = [(at, f"{verdict.state}/{verdict.reason}") for at, verdict in replay(key)[0]]
    return ", ".join(f"{next(run)[0]:.0f} {verdict}" for verdict, run in groupby(seen, lambda pair: pair[1]))


if __name__ == "__main__":
    logging.disable()
    FILE.write_text(json.dumps({name: changes(name) for name in NAMES}, indent=1) + "\n")
