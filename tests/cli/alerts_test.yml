rule_files: [../../share/kerntop.alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'kerntop_stuck_age_seconds{instance="a",comm="db",cgroup="/db"}', values: '0+60x30'}
      - {series: 'kerntop_stuck_age_seconds{instance="a",comm="standby",cgroup="/db"}', values: '90000+60x30'}
      - {series: 'kerntop_why_stall_seconds_total{instance="a",comm="db",cgroup="/db"}', values: '0+50x30'}
      - {series: 'kerntop_why_stall_seconds_total{instance="a",comm="web",cgroup="/web"}', values: '0+1x30'}
      - {series: 'kerntop_why_throttled_seconds_total{instance="a",comm="job",cgroup="/batch"}', values: '0+30x30'}
      - {series: 'kerntop_why_throttled_seconds_total{instance="a",comm="web",cgroup="/web"}', values: '0+0x30'}
      - {series: 'kerntop_tab_up{instance="a",tab="locks"}', values: '0+0x30'}
      - {series: 'kerntop_tab_up{instance="a",tab="why"}', values: '1+0x30'}
      - {series: 'kerntop_findings{instance="a",kind="hang",severity="critical"}', values: '1+0x30'}
      - {series: 'kerntop_findings{instance="a",kind="busy",severity="note"}', values: '1+0x30'}
    alert_rule_test:
      - eval_time: 20m
        alertname: KerntopCriticalFinding
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, kind: hang}
            exp_annotations: {summary: kerntop has a critical finding of the kind hang; the journal of kerntop.service has its sentence}
      - eval_time: 20m
        alertname: KerntopThreadStuck
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, comm: db, cgroup: /db}
            exp_annotations: {summary: db in /db has been blocked for over 30 seconds}
      - eval_time: 20m
        alertname: KerntopProcessStalled
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, comm: db, cgroup: /db}
            exp_annotations: {summary: db in /db loses over half a second each second}
      - eval_time: 20m
        alertname: KerntopQuotaThrottling
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, cgroup: /batch}
            exp_annotations: {summary: /batch is throttled by a CPU quota}
      - eval_time: 20m
        alertname: KerntopTabDown
        exp_alerts:
          - exp_labels: {severity: info, instance: a, tab: locks}
            exp_annotations: {summary: the numbers of tab locks are missing or incomplete}
