"""The papers' experiments, each a `python -m` module."""
