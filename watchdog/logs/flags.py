"""The flags that an error's message names, and vLLM's flags in another server's words."""

import re
from collections.abc import Iterator

from .setting import SGLANG, VLLM, Setting

MOST_NAMED = 4
_FLAG = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]{2,50}")
_VARIABLE = re.compile(
    r"\b(?:VLLM|SGLANG|OLLAMA|NCCL|GLOO|HF|PYTORCH|TRITON|LD)_[A-Z0-9_]{2,50}|\bCUDA_(?:HOME|VISIBLE_DEVICES)"
)
# Next to a dot or a slash it is an attribute or a file, as in `self.max_tokens` or `grammar_parser.cc`.
_ARGUMENT = re.compile(
    r"(?<![\w./])([a-z]{2,20}(?:_[a-z0-9]{1,20}){1,6}|dtype|quantization)\b(?![./]\w)"
    r"[`']?(?:(?: \(|=)([\w.]{1,20}))?"
)
_LIKE_AN_ARGUMENT = re.compile(r"(?:max|gpu|kv_cache|enable|disable|limit)_|\w+_(?:parallel_size|backend|parser)$")
_ABOUT_CODE = ("AttributeError", "TypeError", "NameError")  # the names in these are Python's, not the user's

_OF_VLLM = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]+|VLLM_\w+|\bvllm\b")
_OF_PYTHON = re.compile(r"PyTorch|PYTHON|Python|py-spy|Triton|Transformers|\bpip\b")
_OF_OTHER_PROGRAMS = ("--shm-size", "--ipc", "--gpus", "--device", "--pid")  # Docker's and py-spy's
_SAME_IN_SGLANG = (
    "--attention-backend",
    "--disable-custom-all-reduce",
    "--dtype",
    "--enable-lora",
    "--help",
    "--kv-cache-dtype",
    "--max-lora-rank",
    "--port",
    "--quantization",
    "--tool-call-parser",
    "--trust-remote-code",
)
_IN_SGLANG = {flag: flag for flag in _SAME_IN_SGLANG} | {
    "--all2all-backend": "--moe-a2a-backend",
    "--enable-expert-parallel": "--ep-size",
    "--enforce-eager": "--disable-cuda-graph",
    "--gpu-memory-utilization": "--mem-fraction-static",
    "--max-model-len": "--context-length",
    "--max-num-batched-tokens": "--chunked-prefill-size",
    "--max-num-seqs": "--max-running-requests",
    "--pipeline-parallel-size": "--pp-size",
    "--speculative-config": "--speculative-algorithm",
    "--structured-outputs-config": "--grammar-backend",
    "--tensor-parallel-size": "--tp-size",
    "--tokenizer": "--tokenizer-path",
}


def reworded(text: str, server: str) -> str:
    """A text that was written for vLLM, for this server. Empty if it names something that this server lacks."""
    if server == VLLM:
        return text
    if server != SGLANG and _OF_PYTHON.search(text):
        return ""
    known = {flag: flag for flag in _OF_OTHER_PROGRAMS} | (_IN_SGLANG if server == SGLANG else {})
    if not all(name in known for name in _OF_VLLM.findall(text)):
        return ""
    return _OF_VLLM.sub(lambda name: known[name[0]], text).replace("vLLM", server)


def named_in(message: str, setting: Setting) -> list[str]:
    """Each flag or variable, with its value if the log shows one."""
    return list(dict.fromkeys(_names_in(message, setting)))[:MOST_NAMED]


def _names_in(message: str, setting: Setting) -> Iterator[str]:
    flags = dict.fromkeys(_FLAG.findall(message), "")
    if setting.title in (VLLM, SGLANG) and not message.startswith(_ABOUT_CODE):
        for name, value in _ARGUMENT.findall(message):
            if setting.value_of(name) is not None or _LIKE_AN_ARGUMENT.match(name):
                flag = f"--{name.replace('_', '-')}"
                flags[flag] = flags.get(flag) or value
    for flag, said in flags.items():
        value = said or setting.value_of(flag[2:].replace("-", "_"))
        yield f"{flag} (now {value})" if value else flag
    yield from _VARIABLE.findall(message)
