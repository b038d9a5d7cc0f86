"""Times each feature at three sizes, with its peak memory, start-up costs and any peer."""

import argparse

from benchmarks import timing
from benchmarks.features import jobs, scale
from benchmarks.features.meter import measure


def _seconds(cost):
    return f"{cost.seconds:.{sum(cost.seconds < limit for limit in (0.02, 1, 10))}f}"


def by_size(job, sizes):
    results = [measure(job, size) for size in sizes]
    rows = []
    for step in (name for name in results[0] if " / " not in name):
        peers = [
            f"{name.split(' / ')[1]}: {', '.join(_seconds(costs[name]) for costs in results)}"
            for name in results[0]
            if name.startswith(f"{step} / ")
        ]
        seconds = (_seconds(costs[step]) for costs in results)
        rows.append([step, *seconds, f"{results[-1][step].megabytes:,.0f}", "".join(peers)])
    header = [job.__doc__, *(f"{size:,}" for size in sizes), "MB at the last", "Peer, s"]
    timing.print_table(header, rows)


def at_scale(job, cases):
    for case in cases:
        costs = measure(job, case)
        yield [
            job.__doc__ if case == cases[0] else "",
            f"{case:,}" if isinstance(case, int) else case,
            f"{sum(cost.seconds for cost in costs.values()):.1f}",
            f"{max(cost.megabytes for cost in costs.values()):,.0f}",
            ", ".join(f"{step} {_seconds(cost)}" for step, cost in costs.items()),
        ]


def main():
    names = [job.__name__ for job in (*jobs.SIZES, *scale.CASES)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help=f"any of {', '.join(names)}")
    chosen = parser.parse_args().only or names
    timing.print_machine()
    for job, sizes in jobs.SIZES.items():
        if job.__name__ in chosen:
            by_size(job, sizes)
    rows = (
        r for job, own in scale.CASES.items() if job.__name__ in chosen for r in at_scale(job, own)
    )
    timing.print_table(["Job", "Case", "Seconds", "Peak MB", "Seconds by step"], rows)


if __name__ == "__main__":
    main()
