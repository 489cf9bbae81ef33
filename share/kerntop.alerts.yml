# Prometheus alert rules for the metrics of kerntop.service.
groups:
  - name: kerntop
    rules:
      - alert: KerntopCriticalFinding
        expr: kerntop_findings{severity="critical"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'kerntop has a critical finding of the kind {{ $labels.kind }}; the journal of kerntop.service has its sentence'
      # A wait of over an hour is taken for a standby that waits by design.
      - alert: KerntopThreadStuck
        expr: max by (instance, comm, cgroup) (kerntop_stuck_age_seconds) > 30 and min by (instance, comm, cgroup) (kerntop_stuck_age_seconds) < 3600
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.comm }} in {{ $labels.cgroup }} has been blocked for over 30 seconds'
      - alert: KerntopProcessStalled
        expr: sum by (instance, comm, cgroup) (rate(kerntop_why_stall_seconds_total[5m])) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.comm }} in {{ $labels.cgroup }} loses over half a second each second'
      - alert: KerntopQuotaThrottling
        expr: sum by (instance, cgroup) (rate(kerntop_why_throttled_seconds_total[5m])) > 0.25
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.cgroup }} is throttled by a CPU quota'
      - alert: KerntopTabDown
        expr: kerntop_tab_up == 0 or kerntop_tab_degraded == 1
        for: 15m
        labels: {severity: info}
        annotations:
          summary: 'the numbers of tab {{ $labels.tab }} are missing or incomplete'
