"""The one trainer. Start reading at task.py, then trainer.py.

Nothing is imported here, so that the command line can read settings.py without waiting for torch.
"""
