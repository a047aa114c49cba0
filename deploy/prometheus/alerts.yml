groups:
  - name: ostend
    rules:
      - alert: OstendServiceMissing
        expr: (count(count by (service) (up{job="ostend"} == 1)) or vector(0)) < 5
        for: 1m
        annotations: { summary: One of the five services has no replica that answers. }
      - alert: OstendFailing
        expr: |
          sum by (grpc_service) (rate(grpc_server_handled_total{grpc_code=~"Internal|Unavailable"}[5m]))
            / sum by (grpc_service) (rate(grpc_server_handled_total[5m])) > 0.02
        for: 5m
        annotations: { summary: "Over 2% of calls to {{ $labels.grpc_service }} fail." }
      - alert: OstendMixedModels
        expr: count by (name) (count by (name, model_id) (ostend_model_info)) > 1
        for: 15m
        annotations: { summary: "Phoneme replicas have different {{ $labels.name }} models." }
      - alert: OstendQueueing
        expr: histogram_quantile(0.95, sum by (service, le) (rate(ostend_queue_seconds_bucket[5m]))) > 1
        for: 10m
        annotations: { summary: "Work waits over a second for a core in {{ $labels.service }}." }
