"""Programs that the machine lacks, from conda-forge. This needs no root."""

import asyncio
from pathlib import Path

from broker.base.cache import cache_folder, once
from broker.base.errors import FluxbrokerError


def install(name: str, specs: list[str], parent: Path | None = None) -> Path:
    """The folder of the installed programs."""

    def fill(folder: Path) -> None:
        try:
            asyncio.run(_install(specs, folder))
        except Exception as error:  # noqa: BLE001  # rattler's errors have no common base
            raise FluxbrokerError(
                f"{name} is not on this machine, and conda-forge's could not be installed: {error}"
            ) from None

    return once((parent or cache_folder()) / name, f"{name} from conda-forge", fill) / "bin"


async def _install(specs: list[str], folder: Path) -> None:
    import rattler

    cache = cache_folder() / "conda"
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, folder, cache_dir=cache / "packages", show_progress=False)
