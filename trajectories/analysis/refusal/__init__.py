"""The offline rule that says whether a reply declines a request."""
