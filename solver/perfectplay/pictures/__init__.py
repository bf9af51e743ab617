"""Pictures and graph files."""
