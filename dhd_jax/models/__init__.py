"""Backbones, the feature pyramid, heads and detectors, in Flax Linen."""
