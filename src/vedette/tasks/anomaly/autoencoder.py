"""A convolutional autoencoder (Hasan et al., 2016): what it cannot rebuild is irregular."""

from torch import Tensor, nn
from torch.nn import functional

SIDE = 227


class FrameAutoencoder(nn.Module):
    """A stack of grey frames goes in as channels. `width` scales every layer; the paper's is 1."""

    def __init__(self, frames: int, width: float = 1.0) -> None:
        super().__init__()
        wide, middle, narrow = (max(1, round(channels * width)) for channels in (512, 256, 128))
        self.encode1 = nn.Conv2d(frames, wide, 11, stride=4)
        self.encode2 = nn.Conv2d(wide, middle, 5, padding=2)
        self.encode3 = nn.Conv2d(middle, narrow, 3, padding=1)
        self.decode3 = nn.ConvTranspose2d(narrow, middle, 3, padding=1)
        self.decode2 = nn.ConvTranspose2d(middle, wide, 5, padding=2)
        self.decode1 = nn.ConvTranspose2d(wide, frames, 11, stride=4)

    def forward(self, stacks: Tensor) -> Tensor:
        """(n, frames, 227, 227) bytes to each frame's mean squared error: (n, frames)."""
        pixels = stacks / 255 - 0.5
        hidden, places1 = functional.max_pool2d_with_indices(self.encode1(pixels).tanh(), [2, 2])
        hidden, places2 = functional.max_pool2d_with_indices(self.encode2(hidden).tanh(), [2, 2])
        hidden = self.decode3(self.encode3(hidden).tanh()).tanh()
        hidden = functional.max_unpool2d(hidden, places2, [2, 2], output_size=[27, 27])
        hidden = self.decode2(hidden).tanh()
        hidden = functional.max_unpool2d(hidden, places1, [2, 2], output_size=[55, 55])
        rebuilt: Tensor = self.decode1(hidden)
        return (rebuilt - pixels).square().mean((2, 3))


def irregularity(errors: Tensor) -> Tensor:
    """One video's frame errors to scores."""
    return (errors - errors.min()) / errors.max().clamp(min=1e-12)
