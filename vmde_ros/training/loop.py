"""The optimisation loop, on a budget of time or steps."""

import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from tqdm import tqdm

from vmde_ros.errors import VmdeError
from vmde_ros.training.checkpoint import Checkpoint, Progress
from vmde_ros.training.optimizer import Muon
from vmde_ros.training.process_group import ProcessGroup

CHECKPOINT_SECONDS = 45
_MAX_FAILED_STEPS = 20


def optimise(
    network: nn.Module,
    optimizer: Muon,
    random_loss: Callable[[], Tensor],
    share_done: Callable[[Progress], float],
    checkpoint: Checkpoint,
    group: ProcessGroup,
) -> Progress:
    """Train in place, from the checkpoint if there is one.

    `random_loss` draws from PyTorch's generator only, which is seeded anew for every step and
    rank, so that a resumed run sees the batches that an unbroken one would.
    """
    progress = checkpoint.restore(network, optimizer) if checkpoint.path.exists() else Progress()
    # No rank may find a checkpoint that the leader has only just written.
    group.wait_for_all()
    random_loss = group.averaging(network, random_loss)

    def save() -> None:
        if group.leads:
            checkpoint.save(network, optimizer, progress)

    title = f"Resuming at step {progress.steps}" if progress.steps else "Training"
    layout = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"
    started, saved = time.monotonic() - progress.seconds, progress.seconds
    failed_steps, recent_loss = 0, None
    with tqdm(
        desc=title,
        total=1,
        initial=min(share_done(progress), 1),
        bar_format=layout,
        mininterval=2,
        disable=not group.leads,
    ) as bar:
        try:
            while share_done(progress) < 1:
                step_seed = checkpoint.run["seed"] * 2**24 + progress.steps
                torch.manual_seed(step_seed * group.size + group.rank)
                loss = random_loss()
                if optimizer.descend(loss, share_done(progress)):
                    failed_steps = 0
                    recent_loss = 0.98 * (recent_loss or loss.item()) + 0.02 * loss.item()
                elif (failed_steps := failed_steps + 1) > _MAX_FAILED_STEPS:
                    raise VmdeError("Training diverged. Check the odometry and the calibration.")
                progress.steps += 1
                # One clock, so that all ranks take the same steps and stop together.
                progress.seconds = group.greatest(time.monotonic() - started)
                bar.set_postfix(step=progress.steps, loss=recent_loss, refresh=False)
                bar.update(min(share_done(progress), 1) - bar.n)
                if progress.seconds - saved > CHECKPOINT_SECONDS:
                    save()
                    saved = progress.seconds
        except KeyboardInterrupt:
            save()
            if group.leads:
                bar.write(f"Saved {checkpoint.path}. Run the same command again to resume.")
            raise
    save()
    return progress
