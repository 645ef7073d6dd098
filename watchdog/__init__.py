"""Tells a hung or dead vLLM from a busy one. The Python modules are private; docs/interface.md lists what is public."""

__version__ = "0.3.0"
