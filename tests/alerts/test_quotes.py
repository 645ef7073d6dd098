import pytest

from vllm_watchdog.alerts.quotes import without_quoted_text


@pytest.mark.parametrize(
    "text",
    [
        "ValueError: cannot parse 'my private words'",
        'ValueError: cannot parse "my private words" as JSON',
        "ValueError: cannot parse b'my private words'",
        "ValueError: cannot parse 'I don't want private words here'",
        "ValueError: cannot parse 'my private words, cut at the end of the li",
        "ValueError: cannot parse \u201cmy private words\u201d",
        "ValueError: cannot parse `my private words`",
        "ValueError: bad message {'role': 'user', 'content': 'my private words'}",
        "ValueError: unknown user 'private@example.com'",
        "ValueError: cannot parse '\u6211\u7684private\u8bdd'",
    ],
)
def test_quoted_free_text_is_cut(text):
    cut = without_quoted_text(text)
    assert "private" not in cut and cut.startswith("ValueError: ")


@pytest.mark.parametrize(
    "text",
    [
        "FileNotFoundError: No such file: '/models/My Model/config.json'",
        "KeyError: 'model.layers.0.weight'",
        "The model `meta-llama/Llama-3.1-8B` does not exist.",
        "The engine can't start, and the workers' logs don't say why.",
        '127.0.0.1:5 - "POST /v1/completions HTTP/1.1" 500',
    ],
)
def test_paths_names_and_apostrophes_stay(text):
    assert without_quoted_text(text) == text
