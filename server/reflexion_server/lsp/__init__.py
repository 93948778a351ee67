"""The language server. It turns editor requests into engine runs, and events into messages."""
