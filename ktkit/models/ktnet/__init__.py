"""ktnet, the default model: LSTMs that correct how others did on an item for the student at hand."""
