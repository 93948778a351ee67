"""Writes tests with no model: each pins a call, in the style of the tests beside it."""
