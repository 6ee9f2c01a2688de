"""Readers of annotations. Each has `read(root, finder, findings)`, which gives None for another format."""
