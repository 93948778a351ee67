"""Notes and failures, shown as diagnostics."""
