"""Where observations come from. Each file is one source, and `base.py` says what they share."""
