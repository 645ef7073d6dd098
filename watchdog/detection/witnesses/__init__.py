"""A witness keeps what one kind of evidence shows. It writes only its own fields, and knows no other witness.

To add one, write its file, give it a line in `panel.py`, and read its view in a rule.
"""
