global:
  # Grafana's data source states the same interval.
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # The coordinator reports for its agents too, and /metrics needs no token.
  - job_name: npufuzz
    static_configs:
      - targets: ["127.0.0.1:7471"]
