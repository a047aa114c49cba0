"""The phoneme service: sound to phones, their times, and frame embeddings."""
