"""Support the METR Task Standard: run any family (`task`), and write the audit as one (`export`)."""
