# The alerts expect a job whose name starts with "smolder".
global:
  scrape_interval: 30s

rule_files:
  - alerts.yml

scrape_configs:
  # Each agent needs `listen = :7717`, and this same token as its `token-file`.
  - job_name: smolder
    authorization:
      credentials_file: smolder-token
    static_configs:
      - targets: ["localhost:7717"]
