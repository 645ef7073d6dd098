"""What is masked as a secret, and what is left as plain words."""

import pytest

from vllm_watchdog.redact import scrub

SECRET = "fake-value-1"


@pytest.mark.parametrize(
    "text",
    [
        "env: OPENAI_API_KEY={0} AWS_SECRET_ACCESS_KEY={0} HF_TOKEN={0}",
        "args: --api-key first-{0} second-{0} --port 8000",
        "args: --hf-token={0}",
        "['vllm', 'serve', '--api-key', '{0}']",
        "non-default args: {{'api_key': ['{0}', 'other-{0}']}}",
        '{{"password": "two words {0}"}}',
        '{{\\"apiKey\\": \\"{0}\\"}}',
        "DB_PASS={0}",
        "WANDB_KEY={0}",
        "Authorization: Bearer {0}",
        "authorization: Basic {0}",
        "X-Api-Key: {0}",
        "Cookie: session={0}",
        "client_secret: {0}",
        "redis://default:{0}@cache:6379/0",
        "https://bucket/model?X-Amz-Signature={0}&part=1",
        "https://maps/v1?key={0}",
    ],
)
def test_a_value_that_is_named_as_a_secret_is_masked(text):
    masked = scrub(text.format(SECRET))
    assert SECRET not in masked and "***" in masked
    assert scrub(masked) == masked


@pytest.mark.parametrize(
    "secret",
    [
        "AKIA" + "FAKE" * 4,
        "hf_" + "aB3" * 11,
        "sk-" + "proj-a1" * 5,
        "ghp_" + "aB3" * 12,
        "xoxb-" + "1234-" * 4,
        "eyJ" + "a" * 12 + ".eyJ" + "b" * 12 + "." + "c" * 12,
    ],
)
def test_a_value_that_is_shaped_like_a_secret_is_masked(secret):
    assert scrub(f"It was refused with {secret}, twice.") == "It was refused with ***, twice."


@pytest.mark.parametrize(
    "text",
    [
        "Bearer Authentication failed",
        "Secret: Vault is down",
        "The api_key: expired",
        "Password: wrong",
        "The token: it was rotated on Monday.",
        "Pass --api-key to the server",
        "max_tokens=512 eos_token='</s>' pad_token: <pad> tokenizer=gpt2",
        "api_key=None hf_token=None",
        "Time per output token: 0.05",
        "KeyError: 'model.layers.0.weight'",
        "sk-learn is not installed",
        "http://engine:8000/v1/models",
    ],
)
def test_plain_words_stay(text):
    assert scrub(text) == text
