# These need the recording rules of rules.yml.
groups:
  - name: pmud-alerts
    rules:
      - alert: PmudDown
        expr: up{job="pmud"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped. See 'systemctl status pmud'."
      # An idle GPU link cannot be told from a counter that never ran.
      - alert: PmudEventFailed
        expr: pmud_event_failed unless pmud_event_failed{section=~"amdgpu(:.*)?", reason="never_ran"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "[{{ $labels.section }}] {{ $labels.event }} is not counted ({{ $labels.reason }}). See 'pmud status'."
      - alert: PmudCoverageLow
        expr: |
          instance_section:pmud_coverage:min5m{section!~"resctrl(:.*)?"} < 0.25
          unless on (job, instance) max_over_time(pmud_paused[5m]) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "[{{ $labels.section }}] is mostly estimated. Count fewer events."
      # A scrape reads again what is older than max_age. Unless that is a minute or more, an old
      # sample means a read that hangs.
      - alert: PmudSamplesStale
        expr: pmud_sample_age_seconds > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "[{{ $labels.section }}] is not being read. See the kernel's log."
      - alert: PmudReloadFailed
        expr: pmud_config_last_reload_successful == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The configuration was refused, and would keep pmud from starting. See 'pmud check'."
      - alert: PmudCounterDataLost
        expr: sum by (job, instance) (increase(pmud_cpumcf_lost_data_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The counter facility has lost data, so recent counts are too low."
      # With `rotate`, make `for` longer than a full round of time slices.
      - alert: PmudRmidStarved
        expr: pmud_resctrl_rmid_state{state="borrowing"} == 1
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.cgroup }}{{ $labels.process }} gets no RMID. Set 'rotate', or monitor fewer workloads."
      - alert: PmudWorkloadCountsLost
        expr: increase(pmud_bpf_lost_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Some workloads' counts are lost ({{ $labels.reason }}). See 'journalctl -u pmud'."
      - alert: PmudTargetsLost
        expr: increase(pmud_targets_lost_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "[{{ $labels.section }}] has no room for some short-lived targets. Raise 'max_targets'."
      # The other reasons are everyday ones.
      - alert: PmudTraceIncomplete
        expr: increase(pmud_trace_missed_total{reason=~"no_room|no_name|max_keys"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "[{{ $labels.section }}] {{ $labels.event }} lacks some hits ({{ $labels.reason }}). See 'pmud status'."
