"""How many processors this process may really use."""

import functools
import math
import os
from pathlib import Path


@functools.cache
def cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The processors that it may run on, or a container's quota if that is less."""
    count = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        if (cgroup / names[0]).exists():
            quota, period = " ".join((cgroup / name).read_text() for name in names).split()
            if quota not in ("max", "-1"):
                count = min(count, math.ceil(int(quota) / int(period)))
    return count
