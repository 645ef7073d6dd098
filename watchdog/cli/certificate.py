"""The watchdog's own certificate, which is read again when its files change."""

import logging
import ssl
from collections.abc import Callable
from contextlib import suppress

from ..config import ConfigError
from ..config.schema import Tls

log = logging.getLogger(__name__)


def load(tls: Tls) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        for path in (tls.cert_file, tls.key_file):
            path.open("rb").close()  # OpenSSL would not say which is missing
        context.load_cert_chain(tls.cert_file, tls.key_file, password=lambda: "")
    except ssl.SSLError as error:
        mismatch = "MISMATCH" in str(error) or "NO_CERTIFICATE_ASSIGNED" in str(error)
        why = "the key is not that certificate's" if mismatch else "both must be PEM, and the key without a password"
        raise ConfigError(f"tls: cannot use {tls.cert_file} with {tls.key_file}: {why}") from None
    except OSError as error:
        raise ConfigError(f"tls: cannot read {error.filename}: {error.strerror}") from None
    return context


class Certificate:
    def __init__(self, tls: Tls, report: Callable[[str], None]) -> None:
        """`report` is given a problem with a renewal, and an empty text when that is over."""
        self._tls = tls
        self._report = report
        self._seen = self._versions()
        self.context = self._current = load(tls)
        self.context.sni_callback = self._choose

    def _versions(self) -> list[tuple[int, int, int]]:
        """Kubernetes swaps a link to new files, and other tools write over the old ones."""
        with suppress(OSError):
            stats = (path.stat() for path in (self._tls.cert_file, self._tls.key_file))
            return [(stat.st_ino, stat.st_ctime_ns, stat.st_size) for stat in stats]
        return []

    def _choose(self, connection: ssl.SSLObject | ssl.SSLSocket, _name: str | None, _context: ssl.SSLContext) -> None:
        """Called at each handshake, whether or not the client names a host."""
        if (versions := self._versions()) != self._seen:
            self._seen = versions
            self._renew()
        connection.context = self._current

    def _renew(self) -> None:
        try:
            self._current = load(self._tls)
        except ConfigError as error:  # as between the writing of the two files
            log.warning("The last good certificate stays in use: %s", error)
            self._report(f"The changed certificate was refused, and the last good one is in use: {error}")
        else:
            log.info("The renewed certificate is in use")
            self._report("")
