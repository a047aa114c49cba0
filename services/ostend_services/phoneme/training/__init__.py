"""The recipe for the phoneme model. It needs torch."""
