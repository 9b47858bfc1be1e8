# For the DaemonSet. Prometheus must be allowed to list and watch the pods of its namespace.
global:
  scrape_interval: 30s

rule_files:
  - alerts.yml

scrape_configs:
  # smolder-token is the key `token` of the DaemonSet's Secret.
  - job_name: smolder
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
