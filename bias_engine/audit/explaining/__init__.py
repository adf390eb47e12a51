"""Finding which part of an application carries the gap that an audit showed."""
