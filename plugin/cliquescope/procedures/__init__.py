"""Each procedure, declared once as a typed method. `Procedures` has them all."""

from cliquescope.procedures.betweenness import BetweennessProcedures
from cliquescope.procedures.cliques import CliqueProcedures
from cliquescope.procedures.communities import CommunityProcedures
from cliquescope.procedures.comparing import ComparingProcedures
from cliquescope.procedures.cores import CoreProcedures
from cliquescope.procedures.degeneracy import DegeneracyProcedures
from cliquescope.procedures.divisive import DivisiveProcedures
from cliquescope.procedures.spreading import SpreadingProcedures
from cliquescope.procedures.suspects import SuspectProcedures


class Procedures(
    CoreProcedures,
    DegeneracyProcedures,
    SpreadingProcedures,
    CliqueProcedures,
    CommunityProcedures,
    BetweennessProcedures,
    DivisiveProcedures,
    ComparingProcedures,
    SuspectProcedures,
):
    """The client inherits these methods, and queries call them through the registry."""
