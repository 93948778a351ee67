"""What rules and templates know about the code that they edit."""
