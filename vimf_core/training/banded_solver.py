"""Solves the linear system of simulate/solver_kernels.py for a whole batch of training steps."""

import numpy as np
from scipy.linalg.lapack import dpbtrf, dpbtrs

from ..common import Array
from .contact_graph import Contacts

_LOWER = np.tril_indices(6)


class BandedSolver:
    """Solves (mass + Jᵀ stiffness J) change = load for all bodies at once.

    The matrix is banded, since steps do not touch and neighbours tend to have close numbers.
    """

    def __init__(self, contacts: Contacts) -> None:
        self.contacts = contacts
        self._bodies, slots = np.unique(contacts.rows.ravel(), return_inverse=True)
        self._unknowns = (6 * slots[:, None] + np.arange(6)).reshape(-1, 12)
        self._count = 6 * len(self._bodies)
        below = self._unknowns[:, :, None] - self._unknowns[:, None, :]
        self._width = int(below.max()) + 1
        self._lower = np.flatnonzero(below >= 0)
        self._cells = (self._unknowns[:, None, :] * self._width + below).take(self._lower)
        mass = contacts.mass[self._bodies]
        self._mass = np.zeros((len(self._bodies), 6, self._width))
        self._mass[:, _LOWER[1], _LOWER[0] - _LOWER[1]] = mass[:, _LOWER[0], _LOWER[1]]
        self._transposed = np.ascontiguousarray(contacts.jacobian.swapaxes(1, 2))

    def factor(self, stiffness: Array) -> Array:
        """Returns the Cholesky factor for a stiffness [E,6], in impulse per speed."""
        blocks = (self._transposed * stiffness[:, None]) @ self.contacts.jacobian
        band = np.bincount(self._cells, blocks.take(self._lower), self._mass.size)
        matrix = band + self._mass.ravel()
        return np.asarray(dpbtrf(matrix.reshape(-1, self._width).T, lower=1, overwrite_ab=1)[0])

    def solve(self, factor: Array, impulse: Array) -> Array:
        """Returns the change of relative motion [E,6] that impulses [E,6] cause."""
        change = self._change(factor, impulse)
        return np.einsum("eij,ej->ei", self.contacts.jacobian, change[self._unknowns])

    def _change(self, factor: Array, impulse: Array) -> Array:
        load = np.einsum("eij,ej->ei", self._transposed, impulse)
        load = np.bincount(self._unknowns.ravel(), load.ravel(), self._count)
        return np.asarray(dpbtrs(factor, load, lower=1)[0])
