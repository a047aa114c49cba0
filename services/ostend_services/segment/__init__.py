"""The segment service: every acoustic comparison."""
