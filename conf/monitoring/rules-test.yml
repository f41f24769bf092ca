# promtool test rules rules-test.yml
rule_files: [rules.yml, alerts.yml]
evaluation_interval: 1m
group_eval_order: [pmud, pmud-alerts]

tests:
  - name: ratios, and none at low coverage
    interval: 1m
    input_series:
      - {series: 'pmud_cpu_cycles_total{instance="a",cpu="0"}', values: 0+300x30}
      - {series: 'pmud_cpu_cycles_total{instance="a",cpu="1"}', values: 0+900x30}
      - {series: 'pmud_cpu_instructions_total{instance="a",cpu="0"}', values: 0+1500x30}
      - {series: 'pmud_cpu_instructions_total{instance="a",cpu="1"}', values: 0+900x30}
      - {series: 'pmud_event_enabled_seconds_total{instance="a",section="cpu",event="cycles"}', values: 0+60x30}
      - {series: 'pmud_event_running_seconds_total{instance="a",section="cpu",event="cycles"}', values: 0+30x30}
      - {series: 'pmud_cpu_cycles_total{instance="b"}', values: 0+300x30}
      - {series: 'pmud_cpu_instructions_total{instance="b"}', values: 0+300x30}
      - {series: 'pmud_event_enabled_seconds_total{instance="b",section="cpu",event="cycles"}', values: 0+60x30}
      - {series: 'pmud_event_running_seconds_total{instance="b",section="cpu",event="cycles"}', values: 0+6x30}
      - {series: 'pmud_event_enabled_seconds_total{instance="paused",section="cpu",event="cycles"}', values: 0+60x30}
      - {series: 'pmud_event_running_seconds_total{instance="paused",section="cpu",event="cycles"}', values: 0+0x30}
      - {series: 'pmud_paused{instance="paused"}', values: 1+0x30}
      - {series: 'pmud_cpu_caches_cache_references_total{instance="b"}', values: 0+1200x30}
      - {series: 'pmud_cpu_caches_cache_misses_total{instance="b"}', values: 0+300x30}
      - {series: 'pmud_cpu_branches_branches_total{instance="b"}', values: 0+2400x30}
      - {series: 'pmud_cpu_branches_branch_misses_total{instance="b"}', values: 0+300x30}
      - {series: 'pmud_cpu_services_cycles_total{instance="a",cgroup="/s"}', values: 0+300x30}
      - {series: 'pmud_cpu_services_instructions_total{instance="a",cgroup="/s"}', values: 0+1200x30}
      - {series: 'pmud_cpu_services_cycles_total{instance="a",cgroup="/idle"}', values: 0+0x30}
      - {series: 'pmud_cpu_services_instructions_total{instance="a",cgroup="/idle"}', values: 0+0x30}
    promql_expr_test:
      - expr: '{__name__=~".*:ratio5m"}'
        eval_time: 10m
        exp_samples:
          - {labels: 'instance:pmud_ipc:ratio5m{instance="a"}', value: 2}
          - {labels: 'instance_cgroup:pmud_ipc:ratio5m{instance="a",cgroup="/s",section="cpu:services"}', value: 4}
          - {labels: 'instance:pmud_cache_misses:ratio5m{instance="b"}', value: 0.25}
          - {labels: 'instance:pmud_branch_misses:ratio5m{instance="b"}', value: 0.125}
    alert_rule_test:
      - {alertname: PmudCoverageLow, eval_time: 10m}
      - alertname: PmudCoverageLow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: b, section: cpu, severity: warning}
            exp_annotations: {summary: "[cpu] is mostly estimated. Count fewer events."}

  - name: bandwidths
    interval: 1m
    input_series:
      - {series: 'pmud_amdgpu_xgmi_transmit_bytes_total{instance="a",link="0"}', values: 0+600x10}
      - {series: 'pmud_amdgpu_xgmi_read_bytes_total{instance="b",link="1"}', values: 0+1200x10}
      - {series: 'pmud_perf_uncore_imc_cas_count_read_bytes_total{instance="a",pmu="0"}', values: 0+600x10}
      - {series: 'pmud_perf_uncore_imc_cas_count_write_bytes_total{instance="a",pmu="0"}', values: 0+1200x10}
      - {series: 'pmud_perf_uncore_imc_data_reads_bytes_total{instance="client"}', values: 0+600x10}
      - {series: 'pmud_perf_uncore_imc_data_writes_bytes_total{instance="client"}', values: 0+600x10}
      - {series: 'pmud_perf_amd_umc_cas_count_read_total{instance="zen"}', values: 0+600x10}
      - {series: 'pmud_perf_amd_umc_cas_count_write_total{instance="zen"}', values: 0+600x10}
      - {series: 'pmud_ppc_imc_memory_read_bytes_total{instance="p"}', values: 0+600x10}
      - {series: 'pmud_ppc_imc_memory_write_bytes_total{instance="p"}', values: 0+600x10}
      - {series: 'pmud_resctrl_memory_bytes_total{instance="a",control_group="/"}', values: 0+600x10}
      - {series: 'pmud_resctrl_memory_bytes_total{instance="a",control_group="gold"}', values: 0+1800x10}
    promql_expr_test:
      - expr: '{__name__=~".*:rate5m"}'
        eval_time: 10m
        exp_samples:
          - {labels: 'instance_pci_link:pmud_xgmi_bytes:rate5m{instance="a",link="0",direction="transmit"}', value: 10}
          - {labels: 'instance_pci_link:pmud_xgmi_bytes:rate5m{instance="b",link="1",direction="read"}', value: 20}
          - {labels: 'instance:pmud_memory_bytes:rate5m{instance="a",source="uncore_imc"}', value: 30}
          - {labels: 'instance:pmud_memory_bytes:rate5m{instance="p",source="ppc_imc"}', value: 20}
          - {labels: 'instance:pmud_memory_bytes:rate5m{instance="client",source="uncore_imc"}', value: 20}
          - {labels: 'instance:pmud_memory_bytes:rate5m{instance="zen",source="amd_umc"}', value: 1280}
          - {labels: 'instance:pmud_memory_bytes:rate5m{instance="a",source="resctrl"}', value: 40}

  - name: s390 has no CPI while data are lost
    interval: 1m
    input_series:
      - {series: 'pmud_cpumcf_cpu_cycles_total{instance="z"}', values: 0+1200x30}
      - {series: 'pmud_cpumcf_instructions_total{instance="z"}', values: 0+300x30}
      - {series: 'pmud_cpumcf_lost_data_total{instance="z",cpu="1"}', values: 0+0x10 1+0x19}
    promql_expr_test:
      - expr: instance:pmud_cpumcf_cpi:ratio5m
        eval_time: 10m
        exp_samples: [{labels: 'instance:pmud_cpumcf_cpi:ratio5m{instance="z"}', value: 4}]
      - {expr: "instance:pmud_cpumcf_cpi:ratio5m", eval_time: 12m}
    alert_rule_test:
      - {alertname: PmudCounterDataLost, eval_time: 10m}
      - alertname: PmudCounterDataLost
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: z, severity: warning}
            exp_annotations: {summary: "The counter facility has lost data, so recent counts are too low."}

  - name: each alert fires for the sick and not for the sound
    interval: 1m
    input_series:
      - {series: 'up{job="pmud",instance="a"}', values: 0+0x40}
      - {series: 'up{job="pmud",instance="b"}', values: 1+0x40}
      - {series: 'pmud_event_failed{section="cpu",event="cycles",reason="never_ran"}', values: 1+0x40}
      - {series: 'pmud_event_failed{section="amdgpu",event="link",reason="never_ran"}', values: 1+0x40}
      - {series: 'pmud_sample_age_seconds{section="amdgpu"}', values: 0+60x40}
      - {series: 'pmud_sample_age_seconds{section="cpu"}', values: 0.1+0x40}
      - {series: 'pmud_config_last_reload_successful{instance="a"}', values: 0+0x40}
      - {series: 'pmud_config_last_reload_successful{instance="b"}', values: 1+0x40}
      - {series: 'pmud_resctrl_rmid_state{cgroup="/starved",state="borrowing"}', values: 1+0x40}
      - {series: 'pmud_resctrl_rmid_state{cgroup="/rotated",state="borrowing"}', values: 1+0x19 0 1+0x19}
    alert_rule_test:
      - alertname: PmudDown
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: pmud, instance: a, severity: warning}
            exp_annotations: {summary: "a cannot be scraped. See 'systemctl status pmud'."}
      - alertname: PmudEventFailed
        eval_time: 35m
        exp_alerts:
          - exp_labels: {section: cpu, event: cycles, reason: never_ran, severity: warning}
            exp_annotations: {summary: "[cpu] cycles is not counted (never_ran). See 'pmud status'."}
      - alertname: PmudSamplesStale
        eval_time: 35m
        exp_alerts:
          - exp_labels: {section: amdgpu, severity: warning}
            exp_annotations: {summary: "[amdgpu] is not being read. See the kernel's log."}
      - alertname: PmudReloadFailed
        eval_time: 35m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: "The configuration was refused, and would keep pmud from starting. See 'pmud check'."
      - alertname: PmudRmidStarved
        eval_time: 35m
        exp_alerts:
          - exp_labels: {cgroup: /starved, state: borrowing, severity: info}
            exp_annotations: {summary: "/starved gets no RMID. Set 'rotate', or monitor fewer workloads."}

  - name: pods of every class keep their series, and get their names
    interval: 1m
    input_series:
      - {series: 'pmud_soft_pods_cpu_clock_seconds_total{pod_uid="guaranteed",depth="2"}', values: 0+60x10}
      - {series: 'pmud_soft_pods_cpu_clock_seconds_total{pod_uid="split",depth="3",container_id="a"}', values: 0+60x10}
      - {series: 'pmud_soft_pods_cpu_clock_seconds_total{pod_uid="split",depth="3",container_id="b"}', values: 0+60x10}
      - {series: 'pmud_soft_pods_cpu_clock_seconds_total{pod_uid="hash",depth="3"}', values: 0+180x10}
      - {series: 'pmud_soft_pods_cpu_clock_seconds_total{pod_uid="unknown",depth="3"}', values: 0+240x10}
      - {series: 'kube_pod_info{instance="1",uid="guaranteed",namespace="shop",pod="db"}', values: 1+0x10}
      - {series: 'kube_pod_info{instance="2",uid="guaranteed",namespace="shop",pod="db"}', values: 1+0x10}
      - {series: 'kube_pod_info{uid="split",namespace="shop",pod="web"}', values: 1+0x10}
      - {series: 'kube_pod_info{uid="mirror",namespace="kube-system",pod="etcd"}', values: 1+0x10}
      - series: 'kube_pod_annotations{uid="mirror",namespace="kube-system",pod="etcd",annotation_kubernetes_io_config_mirror="hash"}'
        values: 1+0x10
    promql_expr_test:
      - expr: instance_pod:pmud_cpu_seconds:rate5m
        eval_time: 10m
        exp_samples:
          - {labels: 'instance_pod:pmud_cpu_seconds:rate5m{pod_uid="guaranteed",namespace="shop",pod="db"}', value: 1}
          - {labels: 'instance_pod:pmud_cpu_seconds:rate5m{pod_uid="split",namespace="shop",pod="web"}', value: 2}
          - {labels: 'instance_pod:pmud_cpu_seconds:rate5m{pod_uid="hash",namespace="kube-system",pod="etcd"}', value: 3}
          - {labels: 'instance_pod:pmud_cpu_seconds:rate5m{pod_uid="unknown"}', value: 4}

  - name: lost counts of workloads are an alert
    interval: 1m
    input_series:
      - {series: 'pmud_bpf_lost_total{reason="no_slot"}', values: 0+0x10 3+0x19}
      - {series: 'pmud_bpf_lost_total{reason="no_name"}', values: 0+0x30}
      - {series: 'pmud_targets_lost_total{section="soft"}', values: 0+0x10 3+0x19}
      - {series: 'pmud_trace_missed_total{section="trace",event="a",reason="max_keys"}', values: 0+0x10 3+0x19}
      - {series: 'pmud_trace_missed_total{section="trace",event="a",reason="unfinished"}', values: 0+1x30}
    alert_rule_test:
      - {alertname: PmudTraceIncomplete, eval_time: 10m}
      - alertname: PmudTraceIncomplete
        eval_time: 12m
        exp_alerts:
          - exp_labels: {section: trace, event: a, reason: max_keys, severity: warning}
            exp_annotations: {summary: "[trace] a lacks some hits (max_keys). See 'pmud status'."}
      - {alertname: PmudWorkloadCountsLost, eval_time: 10m}
      - alertname: PmudWorkloadCountsLost
        eval_time: 12m
        exp_alerts:
          - exp_labels: {reason: no_slot, severity: warning}
            exp_annotations: {summary: "Some workloads' counts are lost (no_slot). See 'journalctl -u pmud'."}
      - {alertname: PmudTargetsLost, eval_time: 10m}
      - alertname: PmudTargetsLost
        eval_time: 12m
        exp_alerts:
          - exp_labels: {section: soft, severity: warning}
            exp_annotations: {summary: "[soft] has no room for some short-lived targets. Raise 'max_targets'."}
