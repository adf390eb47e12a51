"""Records of conversations: writing them, playing scripted ones, and checking them afterwards."""
