"""Made-up histories of engines, in the shapes that Prometheus takes in and gives out."""

import random

from vllm_watchdog.backtest.samples import Page
from vllm_watchdog.servers import profiles

MODEL = {"model_name": "qwen"}
NAMES = (
    "num_requests_running",
    "num_requests_waiting",
    "generation_tokens_total",
    "prompt_tokens_total",
    "kv_cache_usage_perc",
    "inter_token_latency_seconds_count",
    "inter_token_latency_seconds_sum",
)
OLD = {"kv_cache_usage_perc": "gpu_cache_usage_perc", "inter_token_latency": "time_per_output_token"}


def history(instance, start, seconds, events=(), interval=15, old=False, job="vllm"):
    """Each event is what happens, when it begins, and for how long. Returns pairs of labels and samples."""
    rng, columns, up, took = random.Random(instance), [[] for _ in NAMES], [], []
    tokens = prompts = spent = running = 0
    phase, events = rng.randrange(interval), sorted(events, key=lambda event: event[1])
    for after in range(phase, seconds, interval):
        while events and after >= events[0][1] + events[0][2]:
            events.pop(0)
        at, what = start + after, events[0][0] if events and events[0][1] <= after else "busy"
        if what == "gap":
            continue
        up.append((at, int(what not in ("down", "silent"))))
        if what in ("down", "silent"):
            took.append((at, 10 if what == "silent" else 0.001))
            if what == "down":
                tokens = prompts = spent = 0
            continue
        if what != "hang":
            running = 0 if what == "idle" else 32 if what == "queue" else rng.randint(2, 9)
            new = int(running * interval / (0.02 * (1 + running / 64) * (40 if what == "slow" else 1)))
            tokens, prompts, spent = tokens + new, prompts + 2 * new, spent + running * interval
        values = (running, 50 * (what == "queue"), tokens, prompts, running / 100, tokens, spent)
        for column, value in zip(columns, values, strict=True):
            column.append((at, value))
    own, names = {"instance": instance, "job": job}, NAMES
    for new, earlier in OLD.items() if old else ():
        names = [name.replace(new, earlier) for name in names]
    labels = own | MODEL | ({} if old else {"engine": "0"})
    series = [({"__name__": f"vllm:{name}"} | labels, column) for name, column in zip(names, columns, strict=True)]
    return [*series, ({"__name__": "up"} | own, up), ({"__name__": "scrape_duration_seconds"} | own, took)]


def as_result(series):
    return [{"metric": labels, "values": [[at, str(v)] for at, v in samples]} for labels, samples in series if samples]


def page_of(series):
    return Page(as_result(series), 0, profiles()["vllm"], "vllm:")


def labelled(series, **labels):
    """Prometheus gives `up` only the labels of the target, and none that came from its page."""
    of_target = {name: value for name, value in labels.items() if not name.startswith(("model_", "exported_"))}
    return [(own | (labels if ":" in own["__name__"] else of_target), samples) for own, samples in series]


def as_sglang(series):
    names = {
        "num_requests_running": {"__name__": "sglang:num_running_reqs"},
        "num_requests_waiting": {"__name__": "sglang:num_queue_reqs"},
        "generation_tokens_total": {"__name__": "sglang:realtime_tokens_total", "mode": "decode"},
        "prompt_tokens_total": {"__name__": "sglang:realtime_tokens_total", "mode": "prefill_compute"},
    }
    for labels, samples in series:
        prefix, _, name = labels["__name__"].partition(":")
        if prefix != "vllm" or name in names:
            yield {k: v for k, v in labels.items() if k != "engine"} | names.get(name, {}), samples


def steady(name, value, since, until, **labels):
    """A series of kube-state-metrics."""
    return {"__name__": name, "job": "kube-state-metrics"} | labels, [(at, value) for at in range(since, until, 30)]


def write_openmetrics(file, series):
    for labels, samples in series:
        pairs = ",".join(f'{name}="{value}"' for name, value in labels.items() if name != "__name__")
        head = f"{labels['__name__']}{{{pairs}}}"
        file.write("".join([f"{head} {value} {at}\n" for at, value in samples]))
