"""Assignments cut from this library's source, and their grader.

Building reads in this order: assignment.py, source.py, starter.py, key.py, build.py.
Grading: submissions.py, worker.py, limits.py, grading.py. Both use checker/, which students get too.
"""
