apiVersion: 1
providers:
  - name: lockstep
    folder: Lockstep
    type: file
    options:
      path: /etc/grafana/lockstep
