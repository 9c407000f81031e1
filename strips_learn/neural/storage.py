"""The weights file: a NumPy archive of a JSON header and numeric arrays. It is read without pickle."""

import hashlib
import io
import json
import zipfile
import zlib

import numpy as np
import torch

from strips_learn.errors import InputError
from strips_learn.formats.files import PathLike
from strips_learn.model import Domain
from strips_learn.neural.network import ValueFunction
from strips_learn.neural.signature import Signature, normalize_schema

FORMAT_NAME, FORMAT_VERSION = "strips-learn value function", 1
"""The version also covers the architecture and the numbering of the inputs."""
MAX_ARCHIVE_BYTES = 1 << 28
_DECODING_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, MemoryError),
    *(AttributeError, KeyError, RuntimeError, TypeError, ValueError),
)


def _describe_domain(domain: Domain) -> dict[str, str]:
    """Return the name of `domain`, and a digest of each part that does not depend on declaration order."""
    schemas = map(normalize_schema, domain.schemas)
    parts = {
        "types": domain.types.items(),
        "constants": domain.constants.items(),
        "predicates": domain.predicates.items(),
        "actions": [(item.name, item.parameters, item.preconditions, item.effects) for item in schemas],
    }
    digests = {
        name: hashlib.sha256(json.dumps(sorted(part)).encode()).hexdigest() for name, part in parts.items()
    }
    return {"name": domain.name, **digests}


def _check_description(description: dict[str, str], domain: Domain, path: PathLike | None) -> None:
    expected, prefix = _describe_domain(domain), "the value function was trained for"
    if description["name"] != domain.name:
        raise InputError(f"{prefix} domain {description['name']}, not {domain.name}", path)
    if parts := [name for name in expected if description[name] != expected[name]]:
        raise InputError(f"{prefix} a domain {domain.name} with other {' and '.join(parts)}", path)


def check_domain(value_function: ValueFunction, domain: Domain) -> None:
    _check_description(_describe_domain(value_function.signature.domain), domain, None)


def format_value_function(value_function: ValueFunction) -> bytes:
    description = _describe_domain(value_function.signature.domain)
    header = json.dumps({"format": FORMAT_NAME, "format_version": FORMAT_VERSION, "domain": description})
    weights = {name: tensor.cpu().numpy() for name, tensor in value_function.state_dict().items()}
    np.savez(buffer := io.BytesIO(), header=header, feature_keys=value_function.feature_keys, **weights)
    return buffer.getvalue()


def read_value_function(path: PathLike, domain: Domain) -> ValueFunction:
    """Raise InputError if the file is not an intact value function for `domain`."""
    cause = "not a value function that learn-value-function wrote, or damaged"
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            if sum(member.file_size for member in archive.zip.infolist()) > MAX_ARCHIVE_BYTES:
                raise InputError(f"larger than the limit of {MAX_ARCHIVE_BYTES >> 20} MiB", path)
            arrays = dict(archive)
        header = json.loads(arrays.pop("header").item())
        if header["format"] != FORMAT_NAME:
            raise InputError(cause, path)
        if (version := header["format_version"]) != FORMAT_VERSION:
            raise InputError(f"format_version is {version!r}, and this release reads {FORMAT_VERSION}", path)
        _check_description(header["domain"], domain, path)
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise InputError("a weight is not a finite number", path)
        with torch.device("meta"):
            value_function = ValueFunction(
                Signature(domain), arrays.pop("feature_keys").astype(np.int64).ravel()
            )
        weights = {name: torch.tensor(array, dtype=torch.float32) for name, array in arrays.items()}
        value_function.load_state_dict(weights, assign=True)
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror or cause}", path) from None
    except _DECODING_ERRORS:
        raise InputError(cause, path) from None
    return value_function
