"""Item response theory for evaluations. docs/study-irt.md has the method."""
