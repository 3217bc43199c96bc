"""Knowledge bases: documents, cut into chunks, and found again by their words and their meaning."""
