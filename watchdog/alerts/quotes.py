"""Cuts quoted free text out of what goes to receivers. An error may quote a user, and nobody reads an alert first."""

import re

from ..logs.privacy import REMOVED

# An apostrophe inside a word opens and closes nothing. A line that was cut short may leave its quote open.
_QUOTED = re.compile(
    r"""(?x)
      (?: (?<!\w) | (?<=\b[brfu]) ) (?P<mark>\\?['"`]) (?P<text> (?:\\.|[^\n])*? ) (?: (?P=mark)(?!\w) | $ )
    | [\u2018\u201c\u00ab\u300c] (?P<curly> [^\n]*? ) (?: [\u2019\u201d\u00bb\u300d](?!\w) | $ )
    """,
    re.MULTILINE,
)
_KEPT = re.compile(
    r"""(?x)
      (?: /|\.\.?/|~/|[A-Za-z]:\\ ) (?:\S|\ (?=[^/\\\s]*[/\\])){0,400}    # a path
    | [^\s@\u0900-\U0010ffff]{0,100}                                        # a name, in a script that has spaces
    | [A-Z]{3,7}\ /[^\s?]{0,200}\ HTTP/[\d.]{1,3}
    """
)


def without_quoted_text(text: str) -> str:
    """Paths and names stay, since they say what to mend."""

    def cut(found: re.Match[str]) -> str:
        quoted = found["curly"] if found["text"] is None else found["text"]
        return found[0] if _KEPT.fullmatch(quoted) else f"'{REMOVED}'"

    return _QUOTED.sub(cut, text)
