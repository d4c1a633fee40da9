"""Store labels, which record permanently what people and judges have said about runs."""
