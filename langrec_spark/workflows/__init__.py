"""One module per command. A workflow owns every effect."""
