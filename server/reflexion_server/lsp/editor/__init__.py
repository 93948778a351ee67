"""The editor: the connection to it, and its folders, settings and buffers."""
