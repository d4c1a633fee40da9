"""Tag runs with failure modes, using the taxonomy, the detectors, model judges and raters' labels."""
