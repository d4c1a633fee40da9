"""Decide offline, by a rule, whether a reply declines a request."""
