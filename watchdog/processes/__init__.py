"""Looks at the processes behind a local port: their states from /proc, and their stacks through py-spy."""

from .inspector import Inspector, local_port

__all__ = ["Inspector", "local_port"]
