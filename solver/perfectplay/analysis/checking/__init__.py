"""What `check` looks for."""
