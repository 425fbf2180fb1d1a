"""Shows what a language model's thinking costs."""
