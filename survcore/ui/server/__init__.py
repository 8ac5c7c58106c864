"""What concerns the server, not a page: visitors, privacy, memory and warming up."""
