"""A simulated month of harmless events and faults: python -m tests.benchmarks.month [DAYS] [FIRST_SEED]"""

import logging
import statistics
import sys
from collections import Counter, defaultdict
from multiprocessing import Pool

from tests.detection.soak import Day
from tests.virtual_time import run_virtually

HOURS = 6  # for each seed, which also chooses the hardware, the version and the ranks


def live(seed):
    async def run():
        return await Day(seed).live(HOURS * 3600, spacing=300)

    logging.disable(logging.ERROR)
    return run_virtually(run())


if __name__ == "__main__":
    days, first = float(sys.argv[1]) if sys.argv[1:] else 30, int(sys.argv[2]) if sys.argv[2:] else 1000
    seconds, events, caught, wrong = 0, Counter(), defaultdict(list), 0
    with Pool() as pool:
        for tally in pool.imap_unordered(live, range(first, first + round(days * 24 / HOURS))):
            seconds, events, wrong = seconds + tally.seconds, events + tally.events, wrong + len(tally.wrong)
            for name, times in tally.caught.items():
                caught[name] += times
            for complaint in tally.wrong:
                print(complaint, flush=True)
    harmless = sum(events[event.__name__] for event in Day.HARMLESS)
    print(f"{seconds / 86400:.1f} days, {harmless} harmless events, {wrong} wrong")
    print({name: number for name, number in events.items() if name.startswith("warning")})
    for name, times in sorted(caught.items()):
        print(
            f"{name}: {len(times)} of {events[name]}; median {statistics.median(times):.0f} s, worst {max(times):.0f} s"
        )
    sys.exit(bool(wrong))
