"""What is said about each result. The pages and the report show the same blocks."""
