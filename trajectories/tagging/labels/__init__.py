"""Labels: what people and judges have said about runs, kept for good."""
