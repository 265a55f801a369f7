# For your own Prometheus, in the namespace "monitoring". kustomize does not read this file.
rule_files: [../monitoring/alerts.yml]

scrape_configs:
  - job_name: viewtally
    scrape_interval: 15s
    dns_sd_configs:
      - {names: [admin.viewtally.svc.cluster.local], type: A, port: 9090}
