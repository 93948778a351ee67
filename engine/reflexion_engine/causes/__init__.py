"""Proves why a test fails, by running it in other orders, under other seeds and on older code."""
