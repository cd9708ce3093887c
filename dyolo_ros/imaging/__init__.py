"""Image decoding, validation, resizing and file I/O."""
