"""The survey of hosts that are an MPIJob's workers."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence

from gpumuster.launch.job.ssh.connection import Failure
from gpumuster.launch.job.ssh.hosts import Host
from gpumuster.launch.job.ssh.survey import Surveyed

Found = dict[Host, Surveyed | Failure]


def survey_pods(
    pods: Sequence[Host], survey: Callable[[Sequence[Host]], Found], patience: float
) -> Found:
    """A pod's name takes a while to get into DNS. One that never answers has named no node, so
    none is blamed."""
    end, found = time.monotonic() + patience, survey(pods)
    while late := [pod for pod, own in found.items() if isinstance(own, Failure) and own.may_pass]:
        if time.monotonic() < end:
            time.sleep(1)
            found |= survey(late)
        else:
            found |= dict.fromkeys(late, Failure("does not answer; see `kubectl get pods -o wide`"))
    for pod, own in found.items():
        if isinstance(own, Surveyed) and own.node == pod.name:
            found[pod] = Failure("does not name its node; have its sshd set GPUMUSTER_NODE")
    return found
