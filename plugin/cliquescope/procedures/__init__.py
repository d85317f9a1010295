"""Each procedure, declared once as a typed method. `Procedures` has them all."""

from cliquescope.procedures.communities import CommunityProcedures
from cliquescope.procedures.cores import CoreProcedures


class Procedures(CoreProcedures, CommunityProcedures):
    """The client inherits these methods, and queries call them through the registry."""
