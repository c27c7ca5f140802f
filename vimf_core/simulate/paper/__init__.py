"""Rebuilds the paper's network, tensor for tensor. Only this simulator needs torch."""
