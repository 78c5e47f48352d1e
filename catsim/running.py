"""`run`: one programme, into a new database."""

from os import PathLike

from calibration.progress import Progress, silent
from catsim.exam.pools import build_pools
from catsim.exam.scored_tests import check_tests
from catsim.exam.streams import Streams
from catsim.programme.model import Programme
from catsim.scenario import Scenario, load
from catsim.scenario.idle import warn_of_idle_settings
from catsim.store.reader import Database
from catsim.store.writer import RunStore


def run(
    scenario: Scenario | str | PathLike[str],
    db: str | PathLike[str] | None = None,
    *,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Database:
    """Simulate `scenario` into the file `db`, by default the next numbered file under `runs/`.

    `progress` is called now and then with the share done and a few words.
    """
    scenario = load(scenario)
    warn_of_idle_settings([scenario])
    pools, streams = build_pools(scenario), Streams(scenario.seed)
    check_tests(scenario, pools)
    with RunStore(db, overwrite, scenario, pools) as store:
        Programme([scenario], pools, streams, store).run(progress or silent)
    return Database(store.path)
