"""What every screen builds on: the base classes, key declarations and the interface of the app."""
