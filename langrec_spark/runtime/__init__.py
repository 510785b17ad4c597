"""Sessions, reading and publishing: all I/O lives here."""
