"""The watchdog's own log. Every line passes the scrubber."""

import json
import logging
import time

from ..redact import scrub
from ..text import one_line, rfc3339

_FIELDS = ("target", "state", "reason", "severity", "incident")


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        moment = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(record.created))
        trace = f"\n{self.formatException(record.exc_info)}" if record.exc_info else ""
        return f"{moment} {record.levelname:<7} {one_line(scrub(record.getMessage()), 2000)}{scrub(trace)}"


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": rfc3339(record.created),
            "level": record.levelname.lower(),
            "message": scrub(record.getMessage()),
        }
        line |= {name: getattr(record, name) for name in _FIELDS if hasattr(record, name)}
        if record.exc_info:
            line["exception"] = scrub(self.formatException(record.exc_info))
        return json.dumps(line)


def set_up_logging(style: str = "text", level: str = "info") -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if style == "json" else _Text())
    # Libraries log the URLs that they call, and a webhook's URL is a secret.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger(__name__.partition(".")[0]).setLevel(level.upper())
