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


@dataclass(slots=True)
class Setting:
    server: str = ""
    version: str = ""
    flags: str = ""  # the lines that list them
    request: str = ""  # what is known of the one that was being run at a crash, without its text
    meeting: Record | None = None  # the line that gives the address at which the ranks meet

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
            if "distributed_init_method=" in message:
                self.meeting = record
        if record.request:
            self.request = record.request

    @property
    def title(self) -> str:
        return self.server or VLLM

    def value_of(self, name: str) -> str | None:
        """Return a flag's value, or None if the log does not list the flag."""
        found = re.search(rf"\b{re.escape(name)}'?[=:] ?'?([^\s,'()]{{0,80}})", self.flags)
        if found is None:
            return None
        return "***" if _SECRET.search(name) else clean(found[1].rstrip("}"), 80)
