"""The answer table: making it from logs, splitting it, and laying it out for models."""
