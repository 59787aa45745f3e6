"""Where the shipped models, schemas and migrations are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# A wheel carries them inside the package; a checkout has them beside it.
_ROOT = _PACKAGE if (_PACKAGE / "schemas").is_dir() else _PACKAGE.parent

MODELS = _ROOT / "models"
SCHEMAS = _ROOT / "schemas"
MIGRATIONS = _ROOT / "migrations"
