"""Training and evaluation on labelled tokens."""
