"""Collects a run as it goes, and leaves its plot and its report in its folder."""

import json
import tempfile

from simreal_ros.data import key_values
from simreal_ros.data.run_folder import RunFolder, replace_file
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.measurement.source import Source
from simreal_ros.pushing.records.push import Push, with_last_trial_ended
from simreal_ros.pushing.records.run_info import RunInfo
from simreal_ros.pushing.report.plots import RunPlot
from simreal_ros.pushing.rig import Rig


class RunReport:
    """Gathers a run's pushes and estimates for its plot and its report.

    The pushes wait in a temporary file: reading them back from a long bag takes minutes. Set
    ``info`` once the run's description is known.
    """

    def __init__(self, rig: Rig, folder: RunFolder) -> None:
        self._rig, self._folder, self._plot = rig, folder, RunPlot(rig)
        self._journal = tempfile.TemporaryFile("w+", dir=folder.path)  # noqa: SIM115
        self.info: RunInfo | None = None

    def add_push(self, push: Push) -> None:
        """Adds a push, of any step."""
        print(json.dumps(list(key_values.from_record(push))), file=self._journal)
        if push.final:
            self._plot.add_push(push)

    def add_estimate(self, estimate: Estimate) -> None:
        """Adds the estimate that followed a trial."""
        self._plot.add_estimate(estimate)

    def write(self) -> None:
        """Writes the plot and the report into the run's folder, unless no trial has finished.

        A report is of the whole run, so that of a later part also replaces the earlier ones. Their
        verdict, and their advice to resume, no longer hold.
        """
        if picture := self._plot.png():
            from simreal_ros.pushing.report import page  # slow to import, and needed only now

            replace_file(self._folder.plot, picture)
            content = page.render(self._source(), self._folder.run.path)
            for file in self._folder.reports:
                replace_file(file, content)

    def _source(self) -> Source:
        self._journal.seek(0)
        pushes = [key_values.to_record(Push, json.loads(line)) for line in self._journal]
        start = self.info.start if self.info else None
        return Source(self._rig, with_last_trial_ended(pushes), start, info=self.info)
