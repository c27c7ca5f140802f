"""Conditions and guides Wan2.2, with its stock 48 input channels or with 144."""
