"""The network of the paper, tensor for tensor. Only this part of the simulator needs torch."""
