"""`python -m tests.paging core|service COUNT [FIRST_SEED]` plays drawn histories. With a count of 1 it shows all."""

import importlib
import logging
import sys
from collections import Counter
from multiprocessing import Pool

from tests.paging.properties import violations
from tests.paging.world import draw

driver = importlib.import_module(f"tests.paging.{sys.argv[1]}")


def check(seed):
    return seed, violations(draw(seed, driver.EVENTS), driver.play)


def show(history):
    print(*history.servers, history.groups, f"adapters: {history.has_adapters}", *history.events, sep="\n")
    for each in driver.play(history).heard:
        if each.is_critical:
            lost = " (last replica)" * ("last_replica" in each.labels)
            print(f"{each.at:7.1f} {each.receiver:8} {each.kind:12} {each.subject}{lost}: {each.summary[:110]}")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    logging.getLogger("vllm_watchdog").addHandler(bugs := logging.StreamHandler())
    bugs.addFilter(lambda record: record.exc_info)
    count, first = int(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 0
    if count == 1:
        show(draw(first, driver.EVENTS))
    broken = Counter()
    with Pool() as pool:
        for seed, found in pool.imap(check, range(first, first + count), chunksize=5):
            broken.update(dict(found).keys())
            for name, text in dict(reversed(found)).items():
                print(f"seed {seed}: {name}: {text}", flush=True)
    print(f"{count:,} histories. Broken promises: {dict(broken) or 'none'}")
    sys.exit(bool(broken))
