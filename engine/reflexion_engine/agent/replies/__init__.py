"""Turns a model's plain-text reply into a patch, all or nothing."""
