"""A witness hears every event, writes only its own fields, and knows no other witness.

Each is a dataclass with `observe(event, limits)`. `facts.py` lists them: some speak of the server, some of a rank.
"""
