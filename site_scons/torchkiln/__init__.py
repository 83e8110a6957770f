"""torchkiln builds PyTorch into signed Apple frameworks and wheels."""
