"""The shape service: every visual encoding and comparison."""
