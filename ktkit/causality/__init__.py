"""Which skills depend on which."""
