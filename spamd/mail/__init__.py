"""Bytes to `Message`, and our own headers onto bytes. Nothing here does I/O, and no message makes it raise."""
