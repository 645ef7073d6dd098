"""Real servers that were broken on purpose. The answers are model-labelled, from how each was broken."""

import pytest

from tests.logs.samples import DATA, read, recording

# The root line, and what the advice must say. None stands for a log that supports no remedy.
ANSWERS = {
    "vllm-flag-value": ("argument --block-size: invalid int value", "--help"),
    "vllm-batch-below-seqs": ("max_num_batched_tokens (8) must be greater", "Change the option"),
    "vllm-tool-parser": ("invalid tool call parser: absent", "--help"),
    "vllm-config-not-json": ("JSONDecodeError", "Download the model's files again"),
    "vllm-wrong-width": ("AssertionError", "conversion"),
    "vllm-wrong-activation": ("Activation function 'wobbly' is not supported", "Leave out the feature"),
    "vllm-weights-cut": ("incomplete metadata", "download them again"),
    "vllm-no-lora": ("does not support LoRA yet", "will not help"),
    "vllm-missing-template": ("/absent/template.jinja", "Check that path"),
    "vllm-broken-import": ("cannot import name 'NotThere'", "pip check"),
    "vllm-bad-variable": ("Unknown level: 'LOUD'", None),
    "vllm-middleware-500": ("KeyError: 'quota'", None),
    "vllm-worker-segfault": ("Segfault encountered", "A restart brings it back"),
    "llama-bad-flag": ('handling argument "--ctx-size"', "llama-server --help"),
    "llama-absent-model": ("failed to open GGUF file", "List the path"),
    "llama-cut-model": ("not within the file bounds", "download it again"),
    "llama-huge-context": ("std::bad_alloc", "Lower --ctx-size"),
    "llama-absent-adapter": ("failed to open GGUF file", "List the path"),
    "ollama-port-taken": ("address already in use", "Stop whatever listens"),
    "ollama-models-folder": ("not a directory", "Check that path"),
}


@pytest.mark.parametrize("path", sorted((DATA / "broken").iterdir()), ids=lambda path: path.name)
def test_the_root_line_is_quoted_and_the_advice_fits(path):
    name = path.name.removesuffix(".log.gz")
    report = read(recording(f"broken/{name}"))
    root, advice = ANSWERS[name]
    remedies = " ".join(report.remedies)
    assert report.state == ("degraded" if name.endswith("500") else "dead")
    assert root in report.cause.quote
    assert advice in remedies if advice else not remedies
    assert "dmesg" not in remedies and (name.startswith("vllm") or "vllm" not in remedies.lower())


def test_the_package_is_the_installed_one_and_not_its_environments_name():
    assert "in __getattr__ (starlette)" in read(recording("broken/vllm-middleware-500")).cause.explanation
