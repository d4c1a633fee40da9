"""The parts that several formats use."""
