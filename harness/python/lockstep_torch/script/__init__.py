"""Runs a user's training script unchanged, and records what each rank does in each step."""
