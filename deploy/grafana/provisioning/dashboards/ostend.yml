apiVersion: 1
providers:
  - name: ostend
    options: { path: /etc/grafana/provisioning/dashboards }
