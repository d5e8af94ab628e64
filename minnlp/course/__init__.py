"""Labs, assignments cut from this library's source, and their grader.

Building reads in this order: assignment.py, source.py, starter.py, key.py, build.py, notebook.py.
Grading: classes.py, handed_in.py, submissions.py, worker.py, limits.py, grading.py.
Both use checker/, which students get too.
"""
