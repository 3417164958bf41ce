"""One page of plots, tables and guidance from any mix of artifacts."""
