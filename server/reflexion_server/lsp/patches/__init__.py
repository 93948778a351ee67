"""A proved patch on its way into the editor."""
