"""The base class of the datamodules: Lightning's, but only once it is needed.

To import Lightning takes longer than to evaluate a checkpoint or to cross-validate a scikit-learn model.
Those only read samples, so until something is to be trained the base is an empty stand-in.
"""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lightning import LightningDataModule as _Base
else:

    class _Base:
        trainer = None


class DeferredDataModule(_Base):
    """A LightningDataModule from the first call of ``join_lightning`` on."""


def join_lightning() -> None:
    """Make every datamodule a LightningDataModule."""
    from lightning import LightningDataModule

    DeferredDataModule.__bases__ = (LightningDataModule,)


if "lightning" in sys.modules:
    join_lightning()
