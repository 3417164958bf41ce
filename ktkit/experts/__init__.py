"""Expert knowledge, and the attention layer that joins it to a network."""
