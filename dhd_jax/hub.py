"""Files from the Hugging Face hub, in its own cache."""

from contextlib import suppress
from pathlib import Path

from dhd_jax.errors import InputError


def download(name: str, files: list[str], advice: str, optional: str | None = None) -> Path:
    """The folder that holds `files` of a repository, all from one revision."""
    import huggingface_hub

    try:
        folder = Path(huggingface_hub.hf_hub_download(name, files[0])).parent
        for file in files[1:]:
            huggingface_hub.hf_hub_download(name, file, revision=folder.name)
        with suppress(huggingface_hub.errors.EntryNotFoundError):
            if optional:
                huggingface_hub.hf_hub_download(name, optional, revision=folder.name)
    except Exception as error:  # The hub's errors and its HTTP client's share no base class.
        raise InputError(
            f"{name}: no such file or folder, and it cannot be had from the Hugging Face hub "
            f"({type(error).__name__}); {advice}"
        ) from error
    return folder
