# Prometheus rules on the suite's own health. Alarms on the grid go to the EMS, not here.
groups:
  - name: gridward
    rules:
      - alert: GridwardMonitorBlind
        expr: max by (monitor) (gridward_monitor_watching) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No replica of monitor {{ $labels.monitor }} has usable frames and a working model
      - alert: GridwardMonitorGone
        expr: >-
          max by (monitor) (max_over_time(gridward_monitor_watching[1h]))
          unless max by (monitor) (gridward_monitor_watching)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No server is running monitor {{ $labels.monitor }}
      - alert: GridwardAlarmsHeldUp
        expr: gridward_spooled_alarm_batches > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Alarms wait on the disk of {{ $labels.instance }}, and do not reach the EMS
      - alert: GridwardMonitorSlow
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(gridward_monitor_delay_seconds_bucket[5m]))) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Verdicts on {{ $labels.instance }} come over a second after their frames
      - alert: GridwardSourceDown
        expr: min by (monitor) (gridward_monitor_sources_down) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Monitor {{ $labels.monitor }} cannot reach all of its sources
      - alert: GridwardCallsFailing
        expr: >-
          sum by (method) (rate(gridward_calls_total{outcome=~"INTERNAL|UNAVAILABLE|CORRUPT_DATA"}[5m]))
          / sum by (method) (rate(gridward_calls_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of calls to {{ $labels.method }} fail through no fault of the caller
      - alert: GridwardCredentialsRefused
        expr: sum(rate(gridward_calls_total{outcome=~"UNAUTHENTICATED|PERMISSION_DENIED"}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Calls keep coming with a wrong credential or role
      - alert: GridwardJobsStuck
        expr: max(gridward_jobs{state="queued"}) > 0 and on () max(gridward_jobs{state="running"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Jobs are queued, and no worker is running one
      - alert: GridwardJobsCrashing
        expr: sum by (kind) (increase(gridward_job_attempts_total{outcome="INTERNAL"}[30m])) > 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} jobs crash; the worker's log has the cause"
