"""What a family of metrics needs to run in a moment in the tests that cover every metric.

A module here may define `OPTIONS` and `LIMITS` by metric, `TABLES` (functions that give CSV text) by the
name of an item type, `REPLIES` (functions of the prompt and a seeded `choice`) by a pattern in the prompt,
and `ANSWERS` (functions of a request that is not for text, and a seeded `choice`) by metric.
"""
