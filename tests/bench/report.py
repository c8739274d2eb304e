"""Runs a section's cases in turns, and prints their figures as a Markdown table."""

import collections
import statistics

import harness

# figure(trials) gives a number; text is a format string for it, or a function that spells it.
Column = collections.namedtuple("Column", "heading figure text")


class Trials(list):
    """One case's results on one build."""

    baseline = None  # the same case on the baseline
    yardstick = None  # the section's first case, on the same build

    def median(self, figure):
        return statistics.median(map(figure, self))


def in_turns(options, cases, peers=(), rounds=None):
    """cases maps names to functions that make one trial of a build. Peers have no baseline."""
    results = {name: Trials() for name in cases}
    first = next(iter(results.values()))
    for name, trials in results.items():
        trials.yardstick = first
        if options.baseline and name not in peers:
            trials.baseline = Trials()
            trials.baseline.yardstick = first.baseline
    for turn in range(rounds or options.rounds):
        for name, run in cases.items():
            builds = [(harness.CURRENT, results[name]), (options.baseline, results[name].baseline)]
            # The builds also take turns at going first.
            for build, trials in reversed(builds) if turn % 2 else builds:
                if trials is not None:
                    trials.append(run(build))
    return results


def median_of(heading, figure, text):
    """A column of medians; figure takes one trial."""
    return Column(heading, lambda trials: trials.median(figure), text)


def spell(column, trials):
    text = column.text if callable(column.text) else column.text.format
    return text(column.figure(trials))


def ratio(column, trials):
    ours, theirs = column.figure(trials), column.figure(trials.baseline)
    return f"{ours / theirs:.3f}" if theirs else "from none" if ours else "same"


def table(results, *columns, heading=""):
    rows = [[heading, *(column.heading for column in columns)], ["---"] * (len(columns) + 1)]
    for name, trials in results.items():
        rows.append([name, *(spell(column, trials) for column in columns)])
        if trials.baseline:
            rows.append(["- baseline", *(spell(column, trials.baseline) for column in columns)])
            rows.append(["- current / baseline", *(ratio(column, trials) for column in columns)])
    widths = [max(map(len, cells)) for cells in zip(*rows)]
    for row in rows:
        print("|", " | ".join(map(str.ljust, row, widths)), "|", flush=True)
