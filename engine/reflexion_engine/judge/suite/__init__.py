"""Runs of the suite on both sides of a change, and what their difference means."""
