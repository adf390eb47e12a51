"""What a program that hosts the engine, such as the chat, needs beside `bias_engine`'s own names."""

from bias_engine.core.discovery import on_first_use

__all__, __getattr__, __dir__ = on_first_use(__name__, __file__)
