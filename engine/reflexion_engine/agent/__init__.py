"""The roles of the Reflexion loop, and the memory that they share."""
