"""Small edits to Python source, made and tried fast: for repair, and for the strength of tests."""
