"""What every other package builds on: errors, arrays, YAML, text, paths, transforms and pages."""
