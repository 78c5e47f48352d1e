"""The store of one replication of a study. It keeps only what calibration needs, and never touches a disk."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np

from calibration.arrays import Floats, Ints
from calibration.normal import Z_95
from catsim.exam.pools import Pools
from catsim.exam.sitting import Sitting
from catsim.store.batches import Finished, to_cases, to_columns
from catsim.store.outcomes import ItemUse
from catsim.store.records import CalibrationRecord, Cases
from catsim.store.results import calibration_rows, trait_rows
from catsim.tables.columns import Columns, joined, one_row

_BATCH = 2048  # examinees


class MemoryStore:
    def __init__(self, pools: Pools, keep_scored: bool) -> None:
        self._pools, self._keep_scored = pools, keep_scored
        self._batch: list[Finished] = []
        self._examinees: list[Columns] = []
        self._responses: list[Columns] = []
        self.events: Counter[str] = Counter()
        self.item_use = ItemUse(*pools.eligible.shape)
        # For each analysis, the rows by table of each of its calibrations in turn.
        self.calibrations: dict[int, list[dict[str, Columns]]] = defaultdict(list)

    def add_sitting(self, sitting: Sitting, invalid: Ints) -> None:
        self._batch.append((sitting, invalid))
        if len(self._batch) == _BATCH:
            self._flush()

    def add_events(self, time: int, events: Mapping[str, Ints | None]) -> None:
        self.events.update({event: len(items) for event, items in events.items() if items is not None})

    def cases(self, items: Ints, since: int) -> Cases:
        self._flush()
        self._people, responses = _from(self._examinees, since), _from(self._responses, since)
        return to_cases(self._people, responses, items, len(self._pools.names))

    def add_calibration(self, calibration: CalibrationRecord) -> None:
        people, summaries = self._people, []
        if calibration.scenario.test:
            summaries.append(theta_summary(people))
        if traits := trait_rows(calibration, people["examinee_id"]):
            summaries.append(_summary("trait", traits["estimate"], traits["se"], people["true_trait"]))
        rows = calibration_rows(self._pools, calibration)
        self.calibrations[calibration.analysis].append(rows | ({"abilities": joined(summaries)} if summaries else {}))

    def examinees(self) -> Columns:
        self._flush()
        return joined(self._examinees)

    def _flush(self) -> None:
        if self._batch:
            examinees, responses = to_columns(self._batch)
            kept = np.flatnonzero((responses["is_field_test"] | self._keep_scored) & (responses["invalid"] == 0))
            self._examinees.append(examinees)
            self.item_use.add(examinees, responses)
            self._responses.append(
                {name: responses[name][kept] for name in ("examinee_id", "item_id", "score", "is_field_test")}
            )
            self._batch = []


def _from(parts: list[Columns], since: int) -> Columns:
    columns = joined([part for part in parts if part["examinee_id"].max(initial=0) >= since] or parts[-1:])
    kept = columns["examinee_id"] >= since
    return {name: values[kept] for name, values in columns.items()}


def theta_summary(people: Columns) -> Columns:
    return _summary("theta", people["theta"], people["se"], people["true_theta"])


def _summary(parameter: str, estimate: Floats, se: Floats, truth: Floats) -> Columns:
    error, varies = estimate - truth, np.ptp(estimate) > 0 and np.ptp(truth) > 0
    return one_row(
        parameter=parameter,
        bias=error.mean(),
        mae=np.abs(error).mean(),
        mse=np.mean(error**2),
        mean_se=se.mean(),
        coverage=np.mean(np.abs(error) <= Z_95 * se),
        correlation=np.mean((estimate - estimate.mean()) * truth) / estimate.std() / truth.std() if varies else np.nan,
        mean_estimate=estimate.mean(),
        sd_estimate=estimate.std(),
        true_mean=truth.mean(),
        true_sd=truth.std(),
    )
