"""A witness writes only its own fields, and knows no other witness.

Each is a dataclass with `observe(event, limits)`, and hears the events that the type of `event` names.
`facts.py` lists them: some speak of the server, some of a rank.
"""
