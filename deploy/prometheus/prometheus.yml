# Keep the job that fits. The alerts and the dashboard expect a name that starts with "smolder".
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

  - job_name: smolder-kubernetes
    authorization:
      credentials_file: smolder-token
    kubernetes_sd_configs:
      - role: pod
        namespaces:
          names: [smolder]
        selectors:
          - role: pod
            label: app.kubernetes.io/name=smolder
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_node_name]
        target_label: instance
