"""Tells broken input from honest drift, before a user's own model is audited."""
