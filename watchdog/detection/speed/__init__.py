"""The cost model: how long a rank should take for its work, and whether the rank is slower than that."""
