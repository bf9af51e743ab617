"""Questions about strategies and play, each answered by the one engine."""
