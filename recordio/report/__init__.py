"""What is said about records: statistics, findings, differences and pictures."""
