"""This project's own verdict on a model. docs/assessment.md gives the method. Importing it loads no numpy."""
