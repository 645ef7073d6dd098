"""The browser sessions that were ended before their time, so that a copy of such a cookie is worth nothing."""

from ..records import Records


class SignOuts:
    def __init__(self, store: Records) -> None:
        self._store = store
        self._expiries = store.restore("signed_out", float)

    def __contains__(self, session: str) -> bool:
        return session in self._expiries

    def add(self, session: str, expires_at: float) -> None:
        self._expiries[session] = expires_at
        self._store.put("signed_out", session, expires_at)

    def prune(self, now: float) -> None:
        for session in [session for session, expires_at in self._expiries.items() if expires_at < now]:
            del self._expiries[session]
            self._store.delete("signed_out", session)
