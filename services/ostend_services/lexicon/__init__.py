"""The lexicon service: events, their statistics, and words."""
