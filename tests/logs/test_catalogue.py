import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.logs.samples import OOM, READY, line, read
from vllm_watchdog.config import ConfigError
from vllm_watchdog.logs import Catalogue


@pytest.mark.parametrize("entry", Catalogue.load().entries, ids=lambda entry: entry.id)
def test_each_example_is_enough_for_a_diagnosis(entry):
    assert entry.explanation and entry.remedies and entry.restart and entry.source.startswith("https://")
    assert entry.keywords and (entry.examples or entry.id == "start_cut_short")
    for example in entry.examples:
        for log in (example, line(0, example, "ERROR")):
            report = read(log)
            assert report.cause.id == entry.id and (report.state == "dead" or not entry.fatal)


@pytest.mark.parametrize("entry", Catalogue.load().entries, ids=lambda entry: entry.id)
def test_every_match_holds_a_keyword(entry):
    @settings(max_examples=12, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    @given(st.from_regex(entry.pattern, alphabet=st.characters(codec="ascii")))
    def check(text):
        assert any(word in text for word in entry.keywords)

    check()


def traceback(opening, *frames, error="IndexError: tuple index out of range"):
    step = 'File "/srv/vllm/v1/worker/lora_model_runner_mixin.py", line 9, in maybe_dummy_run_with_lora'
    inner = 'File "/srv/torch/_ops.py", line 9, in __call__'
    messages = [opening, "Traceback (most recent call last):", *(f"  {f}" for f in (step, *frames, inner)), error]
    return "".join(line(1, message, "ERROR") for message in messages)


CRASHED = "EngineCore encountered a fatal error."
LORA, EAGLE = (Catalogue.load().by_id[name].examples[0] for name in ("crash_in_adapter", "crash_in_speculation"))


@pytest.mark.parametrize("entry", Catalogue.load().places, ids=lambda entry: entry.id)
def test_an_error_that_is_not_listed_is_named_by_where_it_happened(entry):
    assert entry.explanation and entry.remedies and entry.restart and entry.source.startswith("https://")
    for frame in entry.examples:
        report = read(READY + traceback(CRASHED, frame))
        assert (report.state, report.cause.id) == ("dead", entry.id) and entry.title in report.summary
        assert report.cause.quote == "IndexError: tuple index out of range"
        assert "brings it back" not in " ".join(read(traceback("EngineCore failed to start.", frame)).remedies)


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (traceback(CRASHED, LORA, EAGLE), "crash_in_speculation"),
        (traceback(CRASHED), "unknown"),
        (traceback(CRASHED, 'File "/srv/vllm/lora/request.py", line 3, in <module>'), "unknown"),
        (traceback(CRASHED, LORA, error=OOM), "device_out_of_memory"),
        (traceback("Exception in ASGI application", LORA) + traceback(CRASHED), "unknown"),
        (traceback("WorkerProc hit an exception.", LORA) + traceback(CRASHED), "crash_in_adapter"),
    ],
)
def test_the_innermost_place_of_the_crash_itself_counts_and_only_without_a_listed_error(log, cause):
    assert read(READY + log).cause.id == cause


def test_a_users_entry_comes_first(tmp_path):
    path = tmp_path / "causes.yaml"
    path.write_text("causes:\n  - {id: ours, title: Ours, pattern: '(?i)cuda OUT of'}\n")
    assert Catalogue.load([path]).match("CUDA out of memory. Tried")[0].id == "ours"


@pytest.mark.parametrize(
    ("fields", "mend"),
    [
        ("pattern: '(oops'", "must be a regular expression"),
        ("pattern: 'a*'", "matches every line"),
        ("pattern: abc, remedys: [x]", "did you mean 'remedies'"),
        ("pattern: abc, examples: [xyz]", "do not match every example"),
        ("rank: root", "add the required key 'pattern'"),
    ],
)
def test_a_bad_entry_is_named(tmp_path, fields, mend):
    path = tmp_path / "causes.yaml"
    path.write_text(f"causes:\n  - {{id: ours, title: Ours, {fields}}}\n")
    with pytest.raises(ConfigError, match=rf"causes.yaml:2: .*\(ours\).*{mend}"):
        Catalogue.load([path])
