"""The scenarios that come with catsim."""

from pathlib import Path

from catsim.errors import CatsimError, suggestion
from catsim.tables.staging import staged


def shipped() -> dict[str, Path]:
    """Their files by name: inside the package when installed, at the root in a checkout."""
    here = Path(__file__).parent
    folder = here / "examples" if (here / "examples").is_dir() else here.parents[1] / "scenarios"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def description(path: Path) -> str:
    """A shipped scenario's opening comment line."""
    return path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")


def write_copy(name: str) -> Path:
    """Copy a shipped scenario into the current folder, never over a file."""
    name, scenarios = name.removesuffix(".toml"), shipped()
    if name not in scenarios:
        raise CatsimError(f"No shipped scenario is named {name}. {suggestion(name, scenarios)}")
    target = Path(f"{name}.toml")
    if target.exists():
        raise CatsimError(f"{target} exists already. Rename it to get a fresh copy.")
    with staged(target) as draft:
        draft.write_bytes(scenarios[name].read_bytes())
    return target
