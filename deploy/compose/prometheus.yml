global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [../monitoring/alerts.yml]

scrape_configs:
  - job_name: viewtally
    dns_sd_configs:
      - {names: [edge, worker, canary], type: A, port: 9090}
