"""Stored detectors, and running them on images."""
