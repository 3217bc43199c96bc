"""What an editor needs: the documents of apps, and the palette of what they can be made of."""
