"""What to recommend to a user: neighbours by query likelihood, then a relevance model."""
