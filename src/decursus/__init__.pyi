# What type checkers and editors read in place of __init__.py, which imports each name on first use.

from decursus.errors import DataWarning as DataWarning
from decursus.errors import InputError as InputError
from decursus.estimators.cohort import Cohort as Cohort
from decursus.estimators.concare import ConCare as ConCare
from decursus.estimators.damicore import damicore as damicore
from decursus.estimators.fsopa import FSOPA as FSOPA
from decursus.estimators.survival.coxph import CoxPH as CoxPH
from decursus.estimators.survival.curves import AalenJohansen as AalenJohansen
from decursus.estimators.survival.curves import KaplanMeier as KaplanMeier
from decursus.phylogram.opa import opa as opa
from decursus.workflows.beds import beds as beds
from decursus.workflows.check import check as check
from decursus.workflows.compare import compare as compare
from decursus.workflows.demo import demo as demo
from decursus.workflows.fit import fit as fit
from decursus.workflows.init import init as init
from decursus.workflows.run import load as load
from decursus.workflows.today import today as today
from decursus.workflows.validate import validate as validate

__version__: str
