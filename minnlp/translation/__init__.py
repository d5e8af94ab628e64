"""Translating what people really bring. Start with translator.py, which follows a document on its way."""
