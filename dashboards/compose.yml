# docker compose up -d. Every port is on loopback, since nothing here has authentication worth the name.
name: lockstep
services:
  pushgateway:
    image: prom/pushgateway:v1.5.1
    command: [--persistence.file=/pushgateway/state]
    ports: ["127.0.0.1:9091:9091"]
    volumes: [pushgateway:/pushgateway]
    restart: unless-stopped
  prometheus:
    image: prom/prometheus:v2.42.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=1y
    ports: ["127.0.0.1:9090:9090"]
    volumes: [./prometheus:/etc/prometheus:ro, prometheus:/prometheus]
    restart: unless-stopped
  grafana:
    image: grafana/grafana:12.2.0
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./provisioning:/etc/grafana/provisioning:ro
      - ./grafana:/etc/grafana/lockstep:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped
volumes:
  pushgateway:
  prometheus:
  grafana:
