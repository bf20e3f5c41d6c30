apiVersion: 1
providers:
  - name: npufuzz
    folder: npufuzz
    type: file
    options:
      path: /etc/grafana/dashboards
