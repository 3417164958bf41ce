"""How a piece of work is run, as opposed to what it computes."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import Field, field_validator
from threadpoolctl import threadpool_limits

from ktkit.runtime.cores import allowed_cores, using_cores
from ktkit.settings import Settings


class Run(Settings):
    seed: int = Field(0, ge=0, lt=2**63)
    device: str = "auto"
    jobs: int = Field(default_factory=allowed_cores, ge=1, le=1024)
    """Tasks side by side, each with one thread. No result depends on it. None stands for the default."""

    @field_validator("jobs", mode="before")
    @classmethod
    def _every_core(cls, jobs: object) -> object:
        return allowed_cores() if jobs is None else jobs

    @contextmanager
    def limit_threads(self) -> Iterator[None]:
        """For a block, tasks share `jobs` cores, and numpy and scipy start no threads of their own."""
        with using_cores(self.jobs), threadpool_limits(1, user_api="blas"):
            yield
