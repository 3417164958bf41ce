"""Knowledge-tracing models: one interface, one registry, one file per model."""
