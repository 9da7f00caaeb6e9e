# promtool test rules alerts_test.yml. There is one sample a day, as from nightly runs.
rule_files: [alerts.yml]
evaluation_interval: 1h
tests:
  - name: a violation fires until the next run passes
    interval: 1d
    input_series:
      - series: lockstep_verdict{runner="a", target="nccl", kind="check", verdict="fail"}
        values: 0 1 0
      - series: lockstep_run_timestamp_seconds{runner="a", target="nccl", kind="check"}
        values: 0+86400x2
    alert_rule_test:
      - {alertname: LockstepViolation, eval_time: 12h}
      - alertname: LockstepViolation
        eval_time: 36h
        exp_alerts:
          - exp_labels: {severity: critical, runner: a, target: nccl, kind: check}
            exp_annotations: {summary: nccl is wrong on a}
      - {alertname: LockstepViolation, eval_time: 60h}

  - name: a violation ends after two days, though the gateway still serves it
    interval: 1h
    input_series:
      - series: lockstep_verdict{runner="a", target="nccl", kind="check", verdict="fail"}
        values: 1+0x60
      - series: lockstep_run_timestamp_seconds{runner="a", target="nccl", kind="check"}
        values: 0+0x60
    alert_rule_test:
      - alertname: LockstepViolation
        eval_time: 47h
        exp_alerts:
          - exp_labels: {severity: critical, runner: a, target: nccl, kind: check}
            exp_annotations: {summary: nccl is wrong on a}
      - {alertname: LockstepViolation, eval_time: 49h}

  - name: a skipped run ends no violation, and brings back none that a pass has ended
    interval: 6h
    input_series:
      - series: lockstep_verdict{runner="a", target="nccl", kind="check", verdict="pass"}
        values: 1 0 0+0x9
      - series: lockstep_verdict{runner="a", target="nccl", kind="check", verdict="fail"}
        values: 0 1 0+0x9
      - series: lockstep_verdict{runner="a", target="nccl", kind="check", verdict="skipped"}
        values: 0 0 1+0x9
      - series: lockstep_run_timestamp_seconds{runner="a", target="nccl", kind="check"}
        values: 0+21600x11
      - series: lockstep_verdict{runner="b", target="nccl", kind="check", verdict="pass"}
        values: 0 1 0+0x9
      - series: lockstep_verdict{runner="b", target="nccl", kind="check", verdict="fail"}
        values: 1 0 0+0x9
      - series: lockstep_verdict{runner="b", target="nccl", kind="check", verdict="skipped"}
        values: 0 0 1+0x9
      - series: lockstep_run_timestamp_seconds{runner="b", target="nccl", kind="check"}
        values: 0+21600x11
    alert_rule_test:
      - alertname: LockstepViolation
        eval_time: 13h
        exp_alerts: &still_wrong
          - exp_labels: {severity: critical, runner: a, target: nccl, kind: check}
            exp_annotations: {summary: nccl is wrong on a}
      - {alertname: LockstepViolation, eval_time: 53h, exp_alerts: *still_wrong}
      - {alertname: LockstepViolation, eval_time: 55h}

  - name: a drop fires, but not noise, a small size, an oversubscribed run or an old one
    interval: 1d
    input_series:
      - series: lockstep_collective_bus_bandwidth_bytes_per_second{runner="a", target="nccl", bytes="1048576"}
        values: 100 102 98 100 80
      - series: lockstep_collective_bus_bandwidth_bytes_per_second{runner="b", target="nccl", bytes="1048576"}
        values: 100 102 98 100 95
      - series: lockstep_collective_bus_bandwidth_bytes_per_second{runner="c", target="nccl", bytes="1024"}
        values: 100 100 100 100 50
      - series: lockstep_collective_bus_bandwidth_bytes_per_second{runner="d", target="nccl", bytes="1048576"}
        values: 100 100 100 100 50
      - series: lockstep_oversubscribed{runner="d", target="nccl"}
        values: 1 1 1 1 1
      - series: lockstep_collective_bus_bandwidth_bytes_per_second{runner="e", target="nccl", bytes="1048576"}
        values: 100 100 100 100 50
      - series: lockstep_run_timestamp_seconds{runner="a", target="nccl"}
        values: 0+86400x4
      - series: lockstep_run_timestamp_seconds{runner="b", target="nccl"}
        values: 0+86400x4
      - series: lockstep_run_timestamp_seconds{runner="c", target="nccl"}
        values: 0+86400x4
      - series: lockstep_run_timestamp_seconds{runner="d", target="nccl"}
        values: 0+86400x4
      - series: lockstep_run_timestamp_seconds{runner="e", target="nccl"}
        values: 0+0x4
    alert_rule_test:
      - {alertname: LockstepBandwidthDrop, eval_time: 84h}
      - alertname: LockstepBandwidthDrop
        eval_time: 108h
        exp_alerts:
          - exp_labels: {severity: warning, runner: a, target: nccl}
            exp_annotations: {summary: nccl on a has 80% of its usual bandwidth}

  - name: a slow node fires once there are three to compare
    interval: 1d
    input_series:
      - series: lockstep_collective_bus_bandwidth_bytes_per_second{runner="a", target="nccl", bytes="1048576"}
        values: 70 70
      - series: lockstep_collective_bus_bandwidth_bytes_per_second{runner="b", target="nccl", bytes="1048576"}
        values: 100 100
      - series: lockstep_collective_bus_bandwidth_bytes_per_second{runner="c", target="nccl", bytes="1048576"}
        values: _ 103
      - series: lockstep_run_timestamp_seconds{runner="a", target="nccl"}
        values: 0 86400
      - series: lockstep_run_timestamp_seconds{runner="b", target="nccl"}
        values: 0 86400
      - series: lockstep_run_timestamp_seconds{runner="c", target="nccl"}
        values: 0 86400
    alert_rule_test:
      - {alertname: LockstepSlowNode, eval_time: 12h}
      - alertname: LockstepSlowNode
        eval_time: 36h
        exp_alerts:
          - exp_labels: {severity: warning, runner: a, target: nccl}
            exp_annotations: {summary: a has 70% of the median runner's bandwidth}

  - name: a runner is quiet though the gateway still serves its last run
    interval: 1d
    input_series:
      - series: lockstep_run_timestamp_seconds{runner="a"}
        values: 0 0 0
      - series: lockstep_run_timestamp_seconds{runner="b"}
        values: 0+86400x2
    alert_rule_test:
      - {alertname: LockstepRunnerQuiet, eval_time: 30h}
      - alertname: LockstepRunnerQuiet
        eval_time: 48h
        exp_alerts:
          - exp_labels: {severity: warning, runner: a}
            exp_annotations: {summary: a has not reported for 2d 0h 0m 0s}
