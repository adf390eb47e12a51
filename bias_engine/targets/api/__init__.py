"""Models behind an API. Importing this package loads no SDK."""
