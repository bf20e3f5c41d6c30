apiVersion: 1
datasources:
  - name: npufuzz
    uid: npufuzz-prometheus
    type: prometheus
    access: proxy
    url: $PROMETHEUS_URL
    jsonData:
      # Prometheus's scrape interval, from which rate windows are worked out.
      timeInterval: 15s
