"""One run on two nodes of the real SLURM of `slurm/sandbox`."""

import pytest

from clusters import (
    needs_slurm,
)

pytestmark = [needs_slurm, pytest.mark.xdist_group("slurm-nodes")]
