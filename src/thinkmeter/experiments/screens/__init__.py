"""`screen`: which items a model can answer beyond luck."""
