"""From incidents to pages."""

from .dispatcher import Dispatcher
from .notice import Kind, Notice
from .receivers import Poster, Undelivered, senders

__all__ = ["Dispatcher", "Kind", "Notice", "Poster", "Undelivered", "senders"]
