"""What a log shows of the server itself: its kind, its version, its flags, and what it was last doing."""

import re
from dataclasses import dataclass

from ..redact import clean
from .records import Record

VLLM = "vLLM"
SGLANG = "SGLang"
LLAMA_CPP = "llama.cpp"
OLLAMA = "Ollama"
_SERVERS = {  # Ollama runs llama.cpp inside it, so it comes first
    OLLAMA: r'\[GIN\]|^msg="|source=\w{1,30}\.go:\d|ollama/ollama/',
    SGLANG: r"sglang|#running-req|server_args=ServerArgs|Scheduler hit an|fired up and ready",
    LLAMA_CPP: r"\bggml|GGML_|\bllama_(?:model|context|init)|\bgguf_init|^(?:srv|slot) |main: (?:server|exit|load)",
    VLLM: r"vllm/|vLLM|EngineCore",
}
_SERVER = re.compile("|".join(f"({pattern})" for pattern in _SERVERS.values()))
_VERSION = re.compile(r"(?:server version |█  version |LLM engine \(v|\(version )(\d[\w.+]{1,40})")
_FLAGS = re.compile(r"non-default args: |with config: |server_args=ServerArgs\(|args: Namespace\(")
_SECRET = re.compile(r"key$|token$|secret|password")
_OFF = ("None", "False", "1", "auto", "[]", "{}", "")
FEATURES = {
    "speculative_config": "speculative decoding",
    "speculative_algorithm": "speculative decoding",
    "enable_lora": "LoRA",
    "kv_transfer_config": "a KV connector",
    "quantization": "quantisation",
    "kv_cache_dtype": "a quantised KV cache",
    "tensor_parallel_size": "tensor parallelism",
    "tp_size": "tensor parallelism",
    "pipeline_parallel_size": "pipeline parallelism",
    "data_parallel_size": "data parallelism",
    "enable_expert_parallel": "expert parallelism",
    "enable_prefix_caching": "prefix caching",
    "async_scheduling": "async scheduling",
    "tool_call_parser": "tool calls",
}


@dataclass(slots=True)
class Setting:
    server: str = ""
    version: str = ""
    flags: str = ""  # the lines that list them
    request: str = ""  # what is known of the one that was being run at a crash, without its text

    def read(self, record: Record) -> None:
        message = record.message
        if self.server in ("", LLAMA_CPP) and (found := _SERVER.search(message, 0, 400)):
            name = list(_SERVERS)[(found.lastindex or 1) - 1]
            self.server = name if not self.server or name == OLLAMA else self.server
        if record.level == "INFO" or not record.level:
            if found := _VERSION.search(message, 0, 200):
                self.version = found[1]
            if _FLAGS.search(message, 0, 200):
                self.server = self.server or VLLM
                self.flags = f"{message} {self.flags}"[:20_000]
        if record.request:
            self.request = record.request

    @property
    def title(self) -> str:
        return self.server or VLLM

    def value_of(self, name: str) -> str | None:
        """None if the log does not list it."""
        found = re.search(rf"\b{re.escape(name)}'?[=:] ?'?([^\s,'()]{{0,80}})", self.flags)
        if found is None:
            return None
        return "***" if _SECRET.search(name) else clean(found[1].rstrip("}"), 80)

    @property
    def features(self) -> list[str]:
        return list(dict.fromkeys(words for name, words in FEATURES.items() if (self.value_of(name) or "") not in _OFF))
