"""Hiding people's names and groups from an application.

No trained model is used, so a call is quick, needs no download, and gives the same text on every machine.
"""
