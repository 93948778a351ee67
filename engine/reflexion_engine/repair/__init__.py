"""Patches without a model: rules driven by the exception, and a search over small edits."""
