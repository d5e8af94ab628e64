"""The one trainer. Start reading at naive.py, then task.py and trainer.py.

Nothing is imported here, so that the command line can read settings.py without waiting for torch.
"""
