"""Judges tables of lists, and knows no model."""
