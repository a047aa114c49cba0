global:
  scrape_interval: 10s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: ostend
    dns_sd_configs:
      - { names: [phoneme, segment, shape, lexicon, fusion], type: A, port: 8350 }
    relabel_configs:
      - { source_labels: [__meta_dns_name], target_label: service }
