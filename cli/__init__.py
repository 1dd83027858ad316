"""The recordio command. Each module turns options into a library call, and its result into text."""
