# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: an agent's health
    interval: 1m
    input_series:
      - {series: 'up{job="smolder", instance="bad"}', values: 0x40}
      - {series: 'up{job="smolder", instance="good"}', values: 1x40}
      - {series: 'up{job="other", instance="bad"}', values: 0x40}
      - {series: 'smolder_sampling_up{instance="bad"}', values: 1x10 0x30}
      - {series: 'smolder_store_up{instance="bad"}', values: 1x10 0x30}
      - {series: 'smolder_samples_taken_total{instance="bad"}', values: 0+1000x40}
      - {series: 'smolder_samples_lost_total{instance="bad", cause="a"}', values: 0+10x40}
      - {series: 'smolder_samples_lost_total{instance="bad", cause="b"}', values: 0+10x40}
      - {series: 'smolder_samples_taken_total{instance="good"}', values: 0+1000x40}
      - {series: 'smolder_samples_lost_total{instance="good", cause="a"}', values: 0+1x40}
    alert_rule_test:
      - {eval_time: 5m, alertname: SmolderDown}
      - {eval_time: 12m, alertname: SmolderNotSampling}
      - eval_time: 30m
        alertname: SmolderDown
        exp_alerts:
          - exp_labels: {severity: warning, job: smolder, instance: bad}
            exp_annotations: {summary: The agent on bad cannot be scraped.}
      - eval_time: 30m
        alertname: SmolderNotSampling
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: bad takes no samples. Run smolder doctor there.}
      - eval_time: 30m
        alertname: SmolderStoreFailing
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: "bad cannot write history, and so pushes nothing."}
      - eval_time: 30m
        alertname: SmolderLosingSamples
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: bad loses 2% of its samples.}

  - name: samples must add up to the kernel's account
    interval: 1m
    input_series:
      - {series: 'smolder_accounted_cpu_seconds_total{instance="bad"}', values: 0+120x70}
      - {series: 'smolder_sampled_cpu_seconds_total{instance="bad"}', values: 0+90x70}
      - {series: 'smolder_accounted_cpu_seconds_total{instance="good"}', values: 0+120x70}
      - {series: 'smolder_sampled_cpu_seconds_total{instance="good"}', values: 0+117x70}
      - {series: 'smolder_accounted_cpu_seconds_total{instance="quiet"}', values: 0+2x70}
      - {series: 'smolder_sampled_cpu_seconds_total{instance="quiet"}', values: 0+1x70}
    alert_rule_test:
      - {eval_time: 20m, alertname: SmolderMissingCPUTime}
      - eval_time: 65m
        alertname: SmolderMissingCPUTime
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: bad has no samples for 25% of its CPU time.}

  - name: one outage is one alert
    interval: 1m
    input_series:
      - {series: 'smolder_push_lag_seconds{instance="a", destination="p"}', values: 0+60x40}
      - {series: 'smolder_push_lag_seconds{instance="b", destination="p"}', values: 0+60x40}
      - {series: 'smolder_push_lag_seconds{instance="a", destination="q"}', values: 8x40}
      - {series: 'smolder_push_failures_total{instance="a", destination="p", cause="auth"}', values: 0+1x40}
      - {series: 'smolder_push_failures_total{instance="b", destination="p", cause="auth"}', values: 0+1x40}
      - {series: 'smolder_push_failures_total{instance="a", destination="q", cause="auth"}', values: 0x20 1x20}
      - {series: 'smolder_push_windows_total{instance="a", destination="q", outcome="delivered"}', values: 0+6x40}
      - {series: 'smolder_push_windows_total{instance="a", destination="q", outcome="refused"}', values: 0x20 1x20}
    alert_rule_test:
      - {eval_time: 12m, alertname: SmolderPushBehind}
      - {eval_time: 12m, alertname: SmolderPushLosingWindows}
      - eval_time: 30m
        alertname: SmolderPushBehind
        exp_alerts:
          - exp_labels: {severity: warning, destination: p}
            exp_annotations: {summary: 2 agents are over 10 minutes behind on p.}
      - eval_time: 23m
        alertname: SmolderPushUnauthorized
        exp_alerts:
          - exp_labels: {severity: warning, destination: p}
            exp_annotations: {summary: 2 agents lack valid credentials for p.}
      - eval_time: 30m
        alertname: SmolderPushLosingWindows
        exp_alerts:
          - exp_labels: {severity: warning, destination: q, outcome: refused}
            exp_annotations: {summary: "Windows for q were refused, and are skipped."}

  - name: a regression is told from more traffic
    interval: 1m
    input_series:
      - {series: 'smolder_cpu_seconds_total{service="slower"}', values: 0+100x1700}
      - {series: 'smolder_function_cpu_seconds_total{service="slower", function="parse"}', values: 0+10x1500 15040+40x199}
      - {series: 'smolder_cpu_seconds_total{service="busier"}', values: 0+100x1500 150400+400x199}
      - {series: 'smolder_function_cpu_seconds_total{service="busier", function="parse"}', values: 0+10x1500 15040+40x199}
    alert_rule_test:
      - {eval_time: 25h, alertname: FunctionTakesMoreCPU}
      - eval_time: 27h
        alertname: FunctionTakesMoreCPU
        exp_alerts:
          - exp_labels: {severity: info, service: slower, function: parse}
            exp_annotations: {summary: "parse takes 40% of slower, over 10 points more than a day ago."}
