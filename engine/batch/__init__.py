"""Run a plan's grid of runs in parallel. An interrupted batch goes on where it stopped."""
