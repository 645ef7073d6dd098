"""The one place that decides which certificates the watchdog trusts as a client."""

import ssl
from pathlib import Path

import certifi


def client_context(ca_file: Path | str | None, *, with_public_cas: bool = False) -> ssl.SSLContext:
    """Trust the certificates in `ca_file`, or without one, the public CAs and the system's. Raises ValueError."""
    try:
        if ca_file and not with_public_cas:
            context = ssl.create_default_context(cafile=ca_file)
        else:
            context = ssl.create_default_context()
            for bundle in filter(None, [certifi.where(), ca_file]):
                context.load_verify_locations(bundle)
    except OSError as error:
        raise ValueError(f"cannot load certificates from {ca_file}: {error.strerror}") from None
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # so the file may hold the server's own certificate
    return context


def trusting_nobody() -> ssl.SSLContext:
    """Return a context for a client that speaks only plain HTTP. The public CAs would take megabytes."""
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
