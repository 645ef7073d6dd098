"""From the fleet's view to the receivers: what each should hold, what each has accepted, and the difference.

candidates → wanted → reconcile → channel → sender
"""

from .channel import Context
from .dispatcher import Dispatcher
from .notice import Kind, Notice
from .receivers import Poster, Undelivered, senders
from .wanted import note_silences

__all__ = ["Context", "Dispatcher", "Kind", "Notice", "Poster", "Undelivered", "note_silences", "senders"]
