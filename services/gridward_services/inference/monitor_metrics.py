"""How the monitors of this process are doing."""

from collections import Counter
from collections.abc import Iterator, Sequence

from prometheus_client import Gauge, Histogram, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from gridward.monitoring.status import MonitorStatus

VERDICT_DELAY = Histogram(
    "gridward_monitor_delay_seconds",
    "From a frame's timestamp to the assessment of the window that it ends",
    buckets=(0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.8, 1, 1.5, 2, 5, 10),
)
SPOOLED = Gauge("gridward_spooled_alarm_batches", "That wait for the database")


def monitor_metrics(statuses: Sequence[MonitorStatus]) -> Iterator[Metric]:
    """By monitor."""
    frames = CounterMetricFamily("gridward_monitor_frames", "Taken in", labels=["monitor"])
    watching = GaugeMetricFamily(
        "gridward_monitor_watching", "1 if it works and has usable frames", labels=["monitor"]
    )
    down = GaugeMetricFamily("gridward_monitor_sources_down", "Not connected", labels=["monitor"])
    lost = CounterMetricFamily(
        "gridward_monitor_lost_frames", "Of all its sources", labels=["monitor", "cause"]
    )
    for it in statuses:
        frames.add_metric([it.name], it.frames)
        watching.add_metric([it.name], not it.failure and it.view.lowest_bus is not None)
        down.add_metric([it.name], sum(not source.connected for source in it.sources))
        counts: Counter[str] = Counter()
        for source in it.sources:
            counts.update(damaged=source.bad_crc, late=source.late, dropped=source.dropped)
        for cause, count in counts.items():
            lost.add_metric([it.name, cause], count)
    yield from (frames, watching, down, lost)
