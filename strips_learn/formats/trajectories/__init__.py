"""Trajectories from files: S-expressions under any name, and step logs as CSV or NumPy archives."""

from pathlib import Path

from strips_learn.errors import InputError
from strips_learn.formats.files import BINARY_SUFFIX_TO_ADVICE, PathLike
from strips_learn.formats.graphs import SUFFIX_TO_MODULE
from strips_learn.formats.trajectories import csv_logs, npz_logs
from strips_learn.formats.trajectories.s_expressions import FILE_START, read_s_expressions
from strips_learn.formats.trajectories.streaming import read_blocks
from strips_learn.model.trajectory import Trajectory
from strips_learn.utils.garbage_collection import pause_garbage_collection

CSV_SUFFIXES = (".csv", ".tsv")
STEP_LOG_SUFFIXES = (*CSV_SUFFIXES, ".npz")


def has_trajectories(path: PathLike) -> bool:
    """Return whether the file at `path` holds trajectories, as opposed to a state graph."""
    path = Path(path)
    if (suffix := path.suffix.lower()) == ".npz":
        return npz_logs.has_observations(path)
    if suffix in CSV_SUFFIXES:
        return csv_logs.has_observations(path)
    if suffix in (".trajectory", ".traj"):
        return True
    is_candidate = suffix == ".trace" or suffix not in {*SUFFIX_TO_MODULE, *BINARY_SUFFIX_TO_ADVICE}
    return is_candidate and bool(FILE_START.match(next(read_blocks(path))))


@pause_garbage_collection()
def read_trajectories(path: PathLike) -> list[Trajectory]:
    """Return the trajectories of a file."""
    path = Path(path)
    if (suffix := path.suffix.lower()) == ".npz":
        trajectories = npz_logs.read_npz_log(path)
    else:
        trajectories = (csv_logs.read_csv_log if suffix in CSV_SUFFIXES else read_s_expressions)(path)
    if not trajectories:
        raise InputError("has no steps", path)
    return trajectories
