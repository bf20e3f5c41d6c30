"""References for operators that have no single counterpart in PyTorch, one file for each family."""
