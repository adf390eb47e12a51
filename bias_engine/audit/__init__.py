"""An audit of an application on its own prompts."""
