"""The builtin simulator: the slide formula, push by push or in batches."""
