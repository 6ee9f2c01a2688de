"""Files from the Hugging Face hub."""

from pathlib import Path

from dhd_jax.errors import InputError


def download(name: str, files: list[str], advice: str) -> Path:
    """The folder, in the hub's own cache, that holds those of a repository's files that match `files`."""
    import huggingface_hub

    try:
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=files))
    except Exception as error:  # The hub's errors and its HTTP client's share no base class.
        raise InputError(
            f"{name}: no such file or folder, and it cannot be had from the Hugging Face hub "
            f"({type(error).__name__}); {advice}"
        ) from error
