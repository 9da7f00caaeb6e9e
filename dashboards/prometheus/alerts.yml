# For nightly runs. Speeds count from 1 MB on, where they are steady, and only with a core or GPU for
# each rank. A Pushgateway serves a run for ever, so a run's age is taken from its own timestamp.
groups:
  - name: lockstep
    interval: 5m
    rules:
      # A skipped run has judged nothing, so the second half looks behind it for a failure that no
      # pass has followed.
      - alert: LockstepViolation
        expr: >
          count by (runner, branch, target, kind)
          (last_over_time(lockstep_verdict{verdict="fail"}[2d]) == 1
          and ignoring (verdict) time() - last_over_time(lockstep_run_timestamp_seconds[2d]) < 2 * 86400
          or last_over_time(lockstep_verdict{verdict="skipped"}[2d]) == 1
          and ignoring (verdict) (
            max_over_time((lockstep_run_timestamp_seconds and ignoring (verdict) lockstep_verdict{verdict="fail"} == 1)[2d:4m])
            > time() - 2 * 86400
            unless
            max_over_time((lockstep_run_timestamp_seconds and ignoring (verdict) lockstep_verdict{verdict="fail"} == 1)[2d:4m])
            < max_over_time((lockstep_run_timestamp_seconds and ignoring (verdict) lockstep_verdict{verdict="pass"} == 1)[2d:4m])
          ))
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.target }} is wrong on {{ $labels.runner }}"

      - record: lockstep:large_bus_bandwidth:latest
        expr: >
          last_over_time(lockstep_collective_bus_bandwidth_bytes_per_second{bytes=~"[0-9]{7,}"}[2d])
          and ignoring (bytes, placement) time() - last_over_time(lockstep_run_timestamp_seconds[2d]) < 2 * 86400
          unless ignoring (bytes, placement) last_over_time(lockstep_oversubscribed[2d]) == 1
          unless ignoring (bytes, placement, verdict) last_over_time(lockstep_verdict{verdict="fail"}[2d]) == 1
          unless on (target, branch) ALERTS{alertname="LockstepViolation", kind=~"check|prove"}

      - alert: LockstepBandwidthDrop
        expr: >
          avg by (runner, branch, target, collective, ranks) (
            lockstep:large_bus_bandwidth:latest
            / quantile_over_time(0.5, lockstep_collective_bus_bandwidth_bytes_per_second[14d] offset 1d)
          ) < 0.9
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.target }} on {{ $labels.runner }} has {{ $value | humanizePercentage }} of its
            usual bandwidth

      # Runners with different hardware need a label that tells them apart.
      - alert: LockstepSlowNode
        expr: >
          avg by (runner, branch, target, collective, ranks) (
            lockstep:large_bus_bandwidth:latest
            / ignoring (runner, instance) group_left () (
              quantile without (runner, instance) (0.5, lockstep:large_bus_bandwidth:latest)
              and count without (runner, instance) (lockstep:large_bus_bandwidth:latest) >= 3
            )
          ) < 0.9
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.runner }} has {{ $value | humanizePercentage }} of the median runner's bandwidth

      - alert: LockstepRunnerQuiet
        expr: time() - max by (runner) (last_over_time(lockstep_run_timestamp_seconds[14d])) > 36 * 3600
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.runner }} has not reported for {{ $value | humanizeDuration }}"
