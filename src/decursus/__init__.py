"""Validated, explained models of patient risk and length of stay."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Each name is imported on first use, so that `import decursus` and `decursus --help` stay quick.
_HOMES = {
    "AalenJohansen": "estimators.survival.curves",
    "Cohort": "estimators.cohort",
    "ConCare": "estimators.concare",
    "CoxPH": "estimators.survival.coxph",
    "DataWarning": "errors",
    "FSOPA": "estimators.fsopa",
    "InputError": "errors",
    "KaplanMeier": "estimators.survival.curves",
    "beds": "workflows.beds",
    "check": "workflows.check",
    "compare": "workflows.compare",
    "damicore": "estimators.damicore",
    "demo": "workflows.demo",
    "fit": "workflows.fit",
    "init": "workflows.init",
    "load": "workflows.run",
    "opa": "phylogram.opa",
    "today": "workflows.today",
    "validate": "workflows.validate",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'decursus' has no attribute {name!r}")
    return getattr(import_module(f"decursus.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
