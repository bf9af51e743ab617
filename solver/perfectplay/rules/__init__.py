"""What a game's author writes, and the checked way in which the engine calls it."""
