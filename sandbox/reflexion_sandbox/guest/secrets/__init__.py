"""The detector of secrets in text, which the host uses too."""
