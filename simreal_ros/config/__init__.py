"""What users configure: strict YAML, the rig file, the run options, and what they can name."""
