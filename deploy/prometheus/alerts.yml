groups:
  - name: smolder
    rules:
      - alert: SmolderDown
        expr: up{job=~"smolder.*"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The agent on {{ $labels.instance }} cannot be scraped."

      - alert: SmolderNotSampling
        expr: smolder_sampling_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} takes no samples. Run smolder doctor there."

      - alert: SmolderStoreFailing
        expr: smolder_store_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write history, and so pushes nothing."

      - alert: SmolderLosingSamples
        expr: >
          sum without (cause) (rate(smolder_samples_lost_total[10m]))
          / rate(smolder_samples_taken_total[10m]) > 0.01
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} loses {{ $value | humanizePercentage }} of its samples."

      # Below a quarter of a CPU there are too few samples to tell.
      - alert: SmolderMissingCPUTime
        expr: >
          1 - rate(smolder_sampled_cpu_seconds_total[30m])
          / rate(smolder_accounted_cpu_seconds_total[30m]) > 0.1
          and rate(smolder_accounted_cpu_seconds_total[30m]) > 0.25
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no samples for {{ $value | humanizePercentage }} of its CPU time."

      # By destination, so that one outage is one alert. Pyroscope refuses what is an hour old.
      - alert: SmolderPushBehind
        expr: count by (destination) (smolder_push_lag_seconds > 600)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} agents are over 10 minutes behind on {{ $labels.destination }}."

      - alert: SmolderPushUnauthorized
        expr: count by (destination) (increase(smolder_push_failures_total{cause="auth"}[3m]) > 0)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} agents lack valid credentials for {{ $labels.destination }}."

      - alert: SmolderPushLosingWindows
        expr: >
          sum by (destination, outcome)
          (increase(smolder_push_windows_total{outcome!="delivered"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Windows for {{ $labels.destination }} were {{ $labels.outcome }}, and are skipped."

      # An example of watching the workloads. Both sides are shares of the service's CPU time, so
      # more traffic alone does not set it off.
      - alert: FunctionTakesMoreCPU
        expr: >
          sum by (service, function) (rate(smolder_function_cpu_seconds_total[30m]))
          / on (service) group_left sum by (service) (rate(smolder_cpu_seconds_total[30m]))
          > 0.1 +
          sum by (service, function) (rate(smolder_function_cpu_seconds_total[30m] offset 1d))
          / on (service) group_left sum by (service) (rate(smolder_cpu_seconds_total[30m] offset 1d))
          and on (service) sum by (service) (rate(smolder_cpu_seconds_total[30m])) > 0.5
        for: 30m
        labels: {severity: info}
        annotations:
          summary: >-
            {{ $labels.function }} takes {{ $value | humanizePercentage }} of {{ $labels.service }},
            over 10 points more than a day ago.
