"""Cameras, and encodings of depth as three-channel images."""
