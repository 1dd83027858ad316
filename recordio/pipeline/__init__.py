"""The threaded engine, and the Dataset that runs on it."""
