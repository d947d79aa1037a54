"""The opened data of one command or run."""

from dataclasses import replace

import pandas as pd

from lmmkd.cluster import Mapper
from lmmkd.container import is_container
from lmmkd.data import Source, open_data
from lmmkd.errors import DataError
from lmmkd.model.result import Model
from lmmkd.options import DataOptions, ModelOptions, SelectionOptions
from lmmkd.progress import Progress, silent
from lmmkd.study.study import Study


class Workspace:
    """Opened data, and the studies of it so far, so that a run reads and fits nothing twice."""

    def __init__(
        self, options: DataOptions, mapper: Mapper = map, progress: Progress = silent
    ) -> None:
        if is_container(options.data):
            raise DataError(
                f"'{options.data}' is a saved model, and this needs the rows. A saved fit serves "
                "`predict` and `means`, and a recommender `recommend`."
            )
        self.source = open_data(options)
        self.index = options.data.index if isinstance(options.data, pd.DataFrame) else None
        self.mapper, self.progress = mapper, progress
        self._studies: dict[tuple[str, ModelOptions], Study] = {}

    def select(self, options: SelectionOptions) -> Source:
        return self.source.narrowed(options)

    def study(self, options: ModelOptions) -> Study:
        source = self.select(options)
        key = source.selection_label, _unselected(options)
        if key not in self._studies:
            index = self.index if source is self.source and source.has_every_row else None
            self._studies[key] = Study(source, key[1], self.mapper, self.progress, index)
        return self._studies[key]

    def fitted_genres(self, options: ModelOptions) -> dict[str, Model]:
        """The models that these options give, where a study of a whole genre has them."""
        if SelectionOptions.out_of(options) != SelectionOptions():
            return {}
        wanted = _unselected(options)
        return {
            selection: study.model()
            for (selection, own), study in self._studies.items()
            if own == wanted and study.is_fitted
        }


def _unselected(options: ModelOptions) -> ModelOptions:
    return replace(ModelOptions.out_of(options), **SelectionOptions().as_keywords())
