"""The PyTorch side of perception. A warm scan on a CPU imports none of it."""

import os

# Left on, transformers swaps some layers for code that it downloads, mostly for GPUs.
os.environ["USE_HUB_KERNELS"] = "NO"
