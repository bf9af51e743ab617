"""The work behind `audit`."""
