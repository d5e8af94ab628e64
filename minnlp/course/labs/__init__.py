"""The labs. notebooks/ holds their text, in jupytext's percent format; they import data.py and tools.py."""
