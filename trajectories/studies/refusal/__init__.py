"""Measures whether models refuse less when they have tools. docs/study-refusal.md has the method."""
