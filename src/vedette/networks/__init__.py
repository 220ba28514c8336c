"""The pretrained networks and their runtime. Modules named after a network import PyTorch."""
