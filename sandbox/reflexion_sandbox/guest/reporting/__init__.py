"""What a test runner does, as records for the host."""
