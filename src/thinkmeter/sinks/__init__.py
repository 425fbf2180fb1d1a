"""One module per destination. Each takes finished records."""
