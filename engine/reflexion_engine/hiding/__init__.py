"""Hides secrets in text, and in the records that hold text."""
