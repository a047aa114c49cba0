"""Bytes to samples and pixels. Media from a caller is only ever data."""
