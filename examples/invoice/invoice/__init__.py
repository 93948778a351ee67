"""Prices an order. All amounts are in cents."""
