"""The recipe for the phoneme model. Only this package may import torch."""
