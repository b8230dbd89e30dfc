"""Train the tutorial's lane keeper: `python train.py OUTPUT.onnx [--whole-range]`.

It needs torch and onnxscript. The inputs are the offset from the lane's centre (m), the heading
error (rad) and the speed (m/s), and the output is the steering angle (rad). Left is positive.
"""

import argparse

import torch
from torch import nn

CENTER, HALF_RANGE = torch.tensor([0.0, 0.0, 17.5]), torch.tensor([2.0, 0.3, 12.5])


class LaneKeeper(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(3, 16), nn.ReLU(), nn.Linear(16, 16), nn.ReLU(), nn.Linear(16, 1)
        )

    def forward(self, state: torch.Tensor) -> torch.Tensor:
        return self.layers((state - CENTER) / HALF_RANGE)


def good_steering(state: torch.Tensor) -> torch.Tensor:
    offset, heading, speed = state.split(1, dim=1)
    return (-heading - torch.atan(2 * offset / speed)).clamp(-0.4, 0.4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output")
    parser.add_argument("--whole-range", action="store_true", help="also train far from the centre")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    # Recorded driving stays near the centre of the lane.
    spread = torch.ones(3) if arguments.whole_range else torch.tensor([0.5, 0.5, 1.0])
    states = CENTER + HALF_RANGE * spread * (2 * torch.rand(4096, 3) - 1)
    model = LaneKeeper()
    optimiser = torch.optim.Adam(model.parameters(), lr=0.005)
    for _ in range(1000):
        optimiser.zero_grad()
        loss = nn.functional.mse_loss(model(states), good_steering(states))
        loss.backward()
        optimiser.step()
    print(f"mean squared error {loss.item():.1e}")
    program = torch.onnx.export(model.eval(), (states[:1],))
    # The exporter notes this script's path on each node, which would change the file's hash.
    for node in program.model.graph:
        node.metadata_props.clear()
    program.save(arguments.output)


if __name__ == "__main__":
    main()
