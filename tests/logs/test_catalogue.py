import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.logs.samples import line, read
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
