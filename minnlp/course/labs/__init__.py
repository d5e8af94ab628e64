"""The labs. notebooks/ holds their text, in jupytext's percent format; they import data.py and tools.py."""

import warnings

# Without ipywidgets, tqdm warns in red, and then draws its bar as text. That is good enough.
warnings.filterwarnings("ignore", "IProgress not found")
