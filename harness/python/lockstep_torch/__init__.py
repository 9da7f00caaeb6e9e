"""Adapts and observes PyTorch code for Lockstep. All judging is done by the C++ program."""
