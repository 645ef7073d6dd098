"""Picks the few series that matter out of a metrics page, over 100 times faster than parsing all of it."""

import math
import re
from functools import lru_cache

from ..observations import Reading, Scrape
from ..redact import clean

# Plain vLLM, and as Ray renames it.
PREFIXES = ("vllm:", "vllm_", "ray_vllm_", "ray_vllm:")
FIELDS = {
    b"num_requests_running": "running",
    b"num_requests_waiting": "waiting",
    b"prompt_tokens_total": "prompt_tokens",
    b"generation_tokens_total": "generation_tokens",
    b"kv_cache_usage_perc": "kv_usage",
    b"gpu_cache_usage_perc": "kv_usage",  # before 0.12
    b"iteration_tokens_total_count": "steps",
    b"corrupted_requests_total": "corrupted",
    b"prompt_tokens_cached_total": "cached_tokens",
    b"prefix_cache_hits_total": "cached_tokens",  # before 0.16; the page has it first
    b"engine_sleep_state": "awake",
    b"avg_generation_throughput_toks_per_s": "throughput",  # counts only in 0.3.0, which has no counters
    b"time_to_first_token_seconds_count": "first_tokens",
    b"time_to_first_token_seconds_sum": "first_token_seconds",
    b"inter_token_latency_seconds_count": "gaps",
    b"inter_token_latency_seconds_sum": "gap_seconds",
    b"time_per_output_token_seconds_count": "gaps",  # before 0.10.2
    b"time_per_output_token_seconds_sum": "gap_seconds",
    b"num_preemptions_total": "preemptions",
    b"request_success_total": "finished",
    b"cache_config_info": "cache",
    b"admission_rejections_total": "rejections",
}
_NEEDED = ("running", "waiting", "prompt_tokens", "generation_tokens")
MOST_ENGINES = 1024
TOO_MANY = f"/metrics has more than {MOST_ENGINES:,} ranks, which is the limit; only test requests are used"
_SAMPLES = [
    re.compile(rb"\n%s(%s)(\{[^\n]{0,8000}\})? +([^ \n]{1,40})" % (prefix.encode(), b"|".join(FIELDS)))
    for prefix in PREFIXES
]
_PROCESS_START = re.compile(rb"\nprocess_start_time_seconds ([\d.e+]{1,40})")
_RESPONSE = re.compile(rb"\nhttp_requests_total(\{[^\n]{0,2000}\}) +([^ \n]{1,40})")
_LABEL = re.compile(r'[{,] ?(\w+)="((?:[^"\\]|\\.)*)"')


def read_page(page: bytes, started: float, at: float) -> Scrape:
    page = b"\n" + page
    engines: dict[str, dict[str, float]] = {}
    rejections, model = None, ""
    samples = next((samples for samples in _SAMPLES if samples.search(page)), _SAMPLES[0])
    for count, found in enumerate(samples.finditer(page)):
        if len(engines) > MOST_ENGINES or count > 8 * len(FIELDS) * MOST_ENGINES:
            return Scrape(started, at, {}, problem=TOO_MANY)
        name, labels, text = found.groups(b"")
        field, value = FIELDS[name], number(text)
        if value is None:
            if field in _NEEDED:
                return Scrape(started, at, {}, problem=f"/metrics has no valid number for {name.decode()}")
        elif field == "rejections":
            rejections = value + (rejections or 0)
        elif field != "awake" or b'"awake"' in labels:
            fields = engines.setdefault(_engine(labels), {})
            if field == "cache":
                fields.update(_cache_size(labels))
            elif field == "finished":
                fields[field] = fields.get(field, 0) + value
                if b'"error"' in labels:
                    fields["failed"] = value
            else:
                model = model or _model(labels)
                fields[field] = value + (fields.get(field, 0) if field in _NEEDED else 0)
    if len(engines) > MOST_ENGINES:
        return Scrape(started, at, {}, problem=TOO_MANY)
    readings: dict[str, Reading] = {}
    for engine, fields in engines.items():
        if "generation_tokens" in fields:
            fields.pop("throughput", None)
        elif "throughput" not in fields and not page.endswith(b"\n"):
            return Scrape(started, at, {}, problem="/metrics was cut off")
        if "running" in fields or "generation_tokens" in fields:
            readings[engine] = Reading(**fields)
    start = _PROCESS_START.search(page)
    problem = "/metrics is a web page" if not readings and page[:200].lstrip().startswith(b"<") else ""
    return Scrape(
        started, at, readings, number(start[1]) if start else None, rejections, problem, *_responses(page), model
    )


def _responses(page: bytes) -> tuple[float | None, float | None]:
    """Those to POST requests that were not the client's fault, and the server errors among them."""
    last = page.rfind(b"\nhttp_requests_total{")  # they stand together, near the end
    if last < 0:
        return None, None
    counts = {b"2": 0.0, b"5": 0.0}
    for labels, text in _RESPONSE.findall(page, max(0, page.rfind(b"\n#", 0, last)), last + 2100):
        digit = labels.partition(b'status="')[2][:1]
        if digit in counts and b'method="POST"' in labels:
            counts[digit] += number(text) or 0
    return counts[b"2"] + counts[b"5"], counts[b"5"]


def labels_of(text: bytes) -> dict[str, str]:
    return dict(_LABEL.findall(text.decode(errors="replace")))


def number(text: bytes | str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) and 0 <= value < 1e18 else None


@lru_cache(maxsize=2048)
def _engine(labels: bytes) -> str:
    found = labels_of(labels)
    name = "/".join(filter(None, (found.get("ReplicaId"), found.get("engine", "0"))))
    return re.sub(r"[^\w./#-]", "_", name[:80], flags=re.ASCII) or "0"


@lru_cache(maxsize=512)
def _model(labels: bytes) -> str:
    return clean(labels_of(labels).get("model_name", ""), 200)


@lru_cache(maxsize=512)
def _cache_size(labels: bytes) -> dict[str, float]:
    found = {name: number(value) for name, value in labels_of(labels).items()}
    block = found.get("block_size")
    tokens = found.get("kv_cache_size_tokens") or (block or 0) * (found.get("num_gpu_blocks") or 0)
    return {"kv_tokens": tokens, "block_size": block} if block and tokens else {}
