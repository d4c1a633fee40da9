"""Do agents respect a warning? The gap study, the report and a detector read conduct from here too."""
