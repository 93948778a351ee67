"""Tries template edits in order of likelihood, and pairs of them."""
